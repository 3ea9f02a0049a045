"""What training, evaluation and `plan` ask of a kind of model."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Protocol

import torch
from torch import Tensor

from framewalk.models.cost import Cost
from framewalk.models.policy import MemoryConfig, Policy
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.plugins import PluginConfig
from framewalk.video import Pixels


class Examples(Protocol):
    def __call__(self, more_skins: Sequence[str] = ()) -> Pixels:
        """Some of the run's demonstrations, uint8 (B, T, H, W, 3), for a codec to be fitted to."""


class Family(PluginConfig):
    """A model of your own. Its other keys are the fields of your class."""

    name: str
    """package.module:Name, a subclass of framewalk.Family."""
    carries_latents: bool = False
    """In an episode, a clip is given the first picture and the last latent frame so far, so that damage does not add
    up. A model must be trained so. Otherwise it is given the last frame as a new first picture."""

    is_pretrained: ClassVar[bool] = False
    """It is scored before it is trained, needs no demonstrations for RL, and its videos are costly."""
    takes_memory_settings: ClassVar[bool] = False
    """Whether `load` heeds `memory`. If not, a recipe that sets it is refused."""
    decodes_in_bf16: ClassVar[bool] = False
    """Whether its codec has a method `in_bf16`, which returns a cheaper codec that need only decode."""

    @abstractmethod
    def create(self, folder: Path, examples: Examples, seed: int) -> None:
        """Write the weights that a run starts from. A pretrained model that starts as it is writes nothing."""

    @abstractmethod
    def load(self, folder: Path | None, device: torch.device, memory: MemoryConfig, is_trained: bool) -> Policy:
        """From a folder that `create` or the policy's `save` wrote. It is None if `create` wrote nothing."""

    def load_for(
        self,
        prompts: Collection[str],
        folder: Path | None,
        device: torch.device,
        memory: MemoryConfig,
        is_trained: bool,
    ) -> Policy:
        """As `load`, for a caller that knows its prompts. Override it to encode them before the network is loaded."""
        policy = self.load(folder, device, memory, is_trained)
        if prompts:
            policy.prepare(prompts)
        return policy

    def check_video_size(self, frames: int, height: int, width: int) -> None:
        """Refuse a size that the model cannot take, without loading it."""

    def cost(self, frames: int, height: int, width: int, memory: MemoryConfig) -> Cost:
        """For `plan`, without loading a weight."""
        raise FramewalkError(f"{self.name} has no method `cost`, which `plan` needs. Add it.")

    def export(self, folder: Path, trained: Mapping[str, Tensor] | None, spelling: str, file: Path) -> None:
        """Write the model in `folder` for another tool. A checkpoint's `trained` weights replace the folder's."""
        raise FramewalkError(f"{folder} is a {self.name} model, which has no LoRA. Export a run of a Wan model.")

    @property
    def label(self) -> str:
        """What messages call the model."""
        return self.name

    @property
    def takes_picture(self) -> bool:
        return True

    @property
    def takes_text_alone(self) -> bool:
        return False

    @property
    def expert_boundary(self) -> float | None:
        """If it has two experts, the time under which the one for low noise is used."""
        return None
