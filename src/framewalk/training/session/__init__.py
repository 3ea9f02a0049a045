"""What SFT and RL share: repeating a step, with checkpoints, validation, health checks and trackers."""
