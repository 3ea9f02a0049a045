"""Reading a board that is full of tiles."""
