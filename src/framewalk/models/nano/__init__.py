"""nano, a Wan that is small enough to train on a CPU."""
