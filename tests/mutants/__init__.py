"""Small wrong changes to the C, oracles that say which of them matter, and what HIL makes of each."""
