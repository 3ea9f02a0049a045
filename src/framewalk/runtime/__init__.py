"""The running process: its errors, progress, workers, ranks and downloads."""

MAX_SEED = 2**32 - 1
