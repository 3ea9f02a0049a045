"""`eval` and `sample`: a model's own videos, and their scores."""
