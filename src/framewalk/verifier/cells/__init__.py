"""Reading a game of cells: each frame must be explained by a state at rest, or by a legal move under way."""
