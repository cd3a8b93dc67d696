"""Packets and the fusion centre, in C and JavaScript."""
