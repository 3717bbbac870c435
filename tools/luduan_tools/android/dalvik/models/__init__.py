"""Models of the platform's classes. `library.py` lists the modules that hold them."""
