"""Tools: pure functions from bytes and parameters to located findings and coverage."""
