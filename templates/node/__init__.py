"""The firmware around the library, and its PlatformIO project."""
