"""Putting datasets on disk: generated ones, and the archives of public ones."""
