"""Staged videos of any game of cells, made from its rules."""
