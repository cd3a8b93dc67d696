"""Shares a design among nodes, and keeps each within what it may send."""
