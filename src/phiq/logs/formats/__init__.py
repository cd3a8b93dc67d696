"""The kinds of file that a log may be, one to a module. `known.py` lists them."""
