"""From outcomes to means, intervals and comparisons."""
