"""SFT and RL. train.py is a run, from start to finish."""
