"""Renders packets and the fusion centre, in C and JavaScript."""
