"""Native code, run in an emulator to see which values reach which calls."""
