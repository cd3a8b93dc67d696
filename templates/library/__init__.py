"""The stand-alone C library."""
