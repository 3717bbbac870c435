"""The processor and its memory, which outlast a run so that translated code is kept."""
