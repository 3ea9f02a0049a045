"""What differs between puzzles, navigation and plain clips."""
