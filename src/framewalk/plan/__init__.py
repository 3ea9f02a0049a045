"""`plan`: what a recipe or a study would cost, before it is run."""
