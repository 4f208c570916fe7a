"""Recordings in, tables out, and model files."""
