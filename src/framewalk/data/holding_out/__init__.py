"""Which tasks of a dataset are trained on, and which are held out."""
