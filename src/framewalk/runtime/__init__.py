"""The running process: its errors, progress, workers, ranks and downloads."""
