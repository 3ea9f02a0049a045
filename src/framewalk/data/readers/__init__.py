"""A reader for each layout of files."""
