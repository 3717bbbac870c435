"""Finding the callers of a function, from the tables that compilers leave for exceptions."""
