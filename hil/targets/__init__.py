"""Where firmware runs: on a board, or on an emulator."""
