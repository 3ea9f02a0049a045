"""What a step asks of a rank, counted in clips and passes. `plan` and the footprint put prices on it."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    """Of the busiest rank, if every group has a signal."""

    trained_passes: float
    """One clip through the network, there and back."""
    backward_batches: Sequence[tuple[int, int]]
    """For each kind of loss: the clips of a batch, and how many passes' activations each holds at once."""
    frozen_passes: float = 0
    """Those of the update that need no gradient."""

    episodes: int = 0
    """Those that are played from their first picture. The clips of a fork belong to the episode that led to it."""
    sampled_clips: float = 0
    encoded_pictures: float = 0
    denoising_steps: float = 0
    """Of all its clips together, guidance aside."""
    sampling_batch: int = 0
    decodes_in_bf16: bool = False
    overlaps: bool = False
    """Whether it decodes while it samples."""

    rollout_latents: float = 0
    """How many it keeps in RAM until the update."""
    held_clips: float = 0
    """How many are decoded and wait for their reward at once."""
    replay_latents: int = 0
    has_reference: bool = False
    """A copy of the trained weights as the run began."""
    has_old_policy: bool = False
    """Another copy, which checkpoints hold too."""
    uncounted: Sequence[str] = ()
    """Sentences on what these numbers leave out."""
