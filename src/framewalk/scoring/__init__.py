"""Scores of videos that any model made, and tables of them. Nothing here loads torch."""
