"""The boards, their pins and their serial ports."""
