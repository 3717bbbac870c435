"""Windows programs. Field names and offsets follow the Microsoft PE format specification."""
