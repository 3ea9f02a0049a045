"""What a vision-language model is asked, and what it answers, wherever it runs."""

from collections.abc import Sequence

from framewalk.video import Pixels

Question = Sequence[str | Pixels]
"""Text and pictures (H, W, 3), in reading order."""
Answer = Sequence[tuple[str, float]]
"""The likeliest first tokens, with their probabilities."""
DECORATION = " \t\n(*▁ĠĊ"
"""What may stand around a letter. The last three are how some tokenizers write a space and a new line."""
