"""Delimited text, from a file or a pipe alike."""
