"""A module for each format that has a specification."""
