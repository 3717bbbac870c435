"""A run: drives cases through the index and an executor, and records them in a folder."""
