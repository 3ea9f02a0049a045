"""`eval` and `sample`: a model's own videos, and their scores."""

MAX_BEST_OF = 1024
