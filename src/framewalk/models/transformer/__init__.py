"""Wan's transformer, which nano is too: running it faster, and what it costs."""
