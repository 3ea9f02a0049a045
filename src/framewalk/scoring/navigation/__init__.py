"""`nav score`: videos by where their camera went."""
