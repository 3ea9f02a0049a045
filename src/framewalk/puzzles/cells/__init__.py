"""Games of cells: all that follows from a game's `Rules`."""
