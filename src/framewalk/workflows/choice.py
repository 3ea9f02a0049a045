"""From the MODEL that a user names to its weights and settings. Nothing is loaded until all is checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from framewalk.models.model import Card, Model
from framewalk.models.policy import MemoryConfig
from framewalk.models.store import base_card, build_model, find_model, has_model, read_card, weights_of
from framewalk.models.wan.architecture import WanConfig, is_hub_id
from framewalk.models.wan.lora_files import read_lora
from framewalk.rewards import RewardConfig
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.overrides import apply_overrides, configure, parse_yaml
from framewalk.storage.files import read_text
from framewalk.storage.runs import Run


class Settings(Card):
    """What overrides can change."""

    memory: MemoryConfig = MemoryConfig()
    reward: RewardConfig = RewardConfig()


@dataclass(frozen=True)
class Choice:
    name: str
    settings: Settings
    weights: Path | None

    def load(self, device: str) -> Model:
        # Every rank samples on its own, so the network is never sharded.
        return build_model(
            self.settings, self.weights, device, self.settings.memory.model_copy(update={"shard": False})
        )

    @property
    def identity(self) -> dict[str, Any]:
        """All that decides the videos."""
        paths = [self.weights, *sorted(self.weights.rglob("*.safetensors"))] if self.weights else []
        files = [[path.name, path.stat().st_size, path.stat().st_mtime_ns] for path in paths if path.is_file()]
        exclude: Any = {"memory": True, "sampler": {"batch_size"}}
        return self.settings.model_dump(mode="json", exclude=exclude) | {"weights": files}


def choose_model(name: str, lora: Path | None, overrides: Sequence[str]) -> Choice:
    """`name` is a run, a model folder, a diffusers folder or a hub id. `lora` takes the place of its own adapter."""
    path = Path(name)
    if not has_model(path) and ((path / "model_index.json").is_file() or is_hub_id(name) or _is_native(path)):
        card, weights, reward = base_card(name), None, {}
    else:
        card = read_card(path)
        weights, reward = weights_of(find_model(path), card), _reward_of(find_model(path).parent)
    stored = card.model_dump() | {"reward": reward}
    if lora:
        if not isinstance(card.model, WanConfig) or not (card.is_base or card.model.lora):
            raise FramewalkError(f"{name} has weights of its own, and takes no --lora. Name a base model.")
        stored["model"]["lora"] = {"rank": max(len(factors.down) for factors in read_lora(lora).values())}
        weights = lora
    changed = apply_overrides({}, overrides).get("data")
    if isinstance(changed, dict) and "path" in changed:
        stored["data"] |= dict.fromkeys(("game", "skin", "difficulty", "size"))
    before, settings = configure(Settings, stored, []), configure(Settings, stored, overrides)
    if before.model.model_dump(exclude={"base"}) != settings.model.model_dump(exclude={"base"}):
        raise FramewalkError("A trained model's `model.*` settings cannot change. Override data.* or sampler.*.")
    settings.model.check_video_size(*settings.data.video_size)
    return Choice(name, settings, weights)


def _is_native(path: Path) -> bool:
    return any(path.glob("*VAE.pth"))


def _reward_of(folder: Path) -> Any:
    """A run is scored by its own reward. A VLM must be asked for: a downloaded run may not pick where keys are sent."""
    file = Run(folder).recipe_file
    recipe = parse_yaml(read_text(file), file) if file.is_file() else None
    reward = recipe.get("reward") if isinstance(recipe, dict) else None
    return reward if isinstance(reward, dict) and reward.get("name") != "vlm" else {}
