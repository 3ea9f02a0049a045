"""A model that is a function `(task, seed)`, such as a call to a hosted service. None of this needs torch."""
