"""From a picture of a puzzle to its level, by classical vision."""
