"""The ways of reading a video: by its pieces, by a line that is drawn, or by its cells."""
