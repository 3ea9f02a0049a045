"""Every random draw in training comes from the seed, its purpose and its position."""

from enum import IntEnum


class Purpose(IntEnum):
    # Far from the small numbers that key levels and evaluation noise, so that no two streams coincide.
    SFT_TIMES = 2**31
    SFT_NOISE = 2**31 + 1
    ROLLOUT = 2**31 + 2
    SHARED_NOISE = 2**31 + 3
    WINDOW = 2**31 + 4
    UPDATE = 2**31 + 5
    CURRICULUM = 2**31 + 6
    POOL = 2**31 + 7
    RETRY = 2**31 + 8
