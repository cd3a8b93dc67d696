"""Finds each row's label, and groups the labels into classes."""
