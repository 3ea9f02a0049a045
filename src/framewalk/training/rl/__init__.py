"""Reinforcement learning. step.py is one step, from top to bottom."""
