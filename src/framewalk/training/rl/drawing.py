"""Drawing a rollout's clips with the noisy sampler."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from framewalk.evaluation.episodes import Draw, Drawn, Episode
from framewalk.flow.objective import Needs
from framewalk.flow.sampler import Dynamics, Noise, Velocity, denoise, roll_out
from framewalk.flow.schedule import time_grid
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.training.rl.rollout_config import RolloutConfig


class Drawing:
    """Called, it draws each episode's next clip from that episode's own noise."""

    def __init__(self, model: Model, config: RolloutConfig, window_start: int, needs: Needs) -> None:
        self._model, self._config, self._needs = model, config, needs
        times = time_grid(config.steps, model.card.sampler.shift)
        window = range(window_start, window_start + config.stochastic_steps)
        self._dynamics = Dynamics(times, window, config.noise_level, config.method)
        self._before_window = times[: window_start + 1]

    def __call__(self, episodes: Sequence[Episode], condition: Condition) -> Drawn:
        return self._from_own_noise(episodes, condition, paired_with=episodes)

    def first_of_groups(self, origin_of: Mapping[Episode, Episode], spare: Episode | None) -> Draw:
        """For the clip with which each episode parts from its group's origin. At a fork, the origin's noise failed."""
        config = self._config
        origins = [origin for origin in dict.fromkeys(origin_of.values()) if not origin.has_ended]
        shared = self._shared_beginnings(origins, spare) if config.shared_noise else {}

        def draw(episodes: Sequence[Episode], condition: Condition) -> Drawn:
            origins = [origin_of.get(episode, episode) for episode in episodes]  # the spare has none
            if not config.shared_noise:
                return self._from_own_noise(episodes, condition, origins if config.episodes == "fork" else episodes)
            nothing = torch.zeros(2, *self._model.latent_shape(condition))
            x, known = torch.stack([shared.get(own, nothing) for own in origins], dim=1).to(self._model.policy.device)
            velocity = _first_gives(known, self._model.velocity(condition))
            return self._finish(velocity, x, self._noise(episodes), origins)

        return draw

    def _noise(self, episodes: Sequence[Episode]) -> Noise:
        return self._model.noise(episodes[0].condition, [episode.next_seed() for episode in episodes])

    def _from_own_noise(
        self, episodes: Sequence[Episode], condition: Condition, paired_with: Sequence[Episode]
    ) -> Drawn:
        velocity, noise = self._model.velocity(condition), self._noise(episodes)
        return self._finish(velocity, denoise(velocity, noise(), self._before_window), noise, paired_with)

    def _finish(self, velocity: Velocity, x: Tensor, noise: Noise, paired_with: Sequence[Episode]) -> Drawn:
        trajectory = roll_out(velocity, x, noise, self._dynamics, self._needs.transitions)
        paired_noise = self._noise(paired_with)().cpu() if self._needs.paired_noise else None
        return Drawn(replace(trajectory, paired_noise=paired_noise))

    @torch.no_grad()
    def _shared_beginnings(self, origins: Sequence[Episode], spare: Episode | None) -> dict[Episode, Tensor]:
        """For each, its group's one latent at the window's start, and the velocity there: (2, C, F, h, w)."""
        beginnings: dict[Episode, Tensor] = {}
        for batch, _ in ranks.batches(origins, self._config.batch_size, spare):
            velocity = self._model.velocity(Condition.join([origin.condition for origin in batch]))
            x = denoise(velocity, self._noise(batch)(), self._before_window)
            known = velocity(x, torch.full((len(x),), self._before_window[-1], device=x.device)).float()
            beginnings |= zip(batch, torch.stack([x, known], dim=1).cpu(), strict=True)
        return beginnings


def _first_gives(known: Tensor, velocity: Velocity) -> Velocity:
    """The same function, for a caller whose first question has been answered already."""
    answers = [known]
    return lambda x, t: answers.pop() if answers else velocity(x, t)
