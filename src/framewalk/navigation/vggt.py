"""VGGT as Target-Bench uses it. It is installed apart, and its weights are for non-commercial use."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image

from framewalk.navigation.decoder import benchmark_frames, pick
from framewalk.navigation.metrics import Floats
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.hub import loading
from framewalk.video import Pixels

WIDTH = 518
PATCH = 14
JPEG_QUALITY = 95


class Vggt:
    def __init__(self, model: str = "facebook/VGGT-1B") -> None:
        try:
            from vggt.models.vggt import VGGT
            from vggt.utils.pose_enc import pose_encoding_to_extri_intri
        except ImportError as error:
            raise FramewalkError(
                f"VGGT cannot be imported ({error}). Install it with `pip install --no-deps einops "
                "git+https://github.com/facebookresearch/vggt`, or use --decoder geometric."
            ) from None
        import torch

        self._device, self._to_cameras = "cuda" if torch.cuda.is_available() else "cpu", pose_encoding_to_extri_intri
        with loading(model):
            self._model = VGGT.from_pretrained(model).to(self._device).eval()

    def __call__(self, video: Iterable[Pixels], earlier: Pixels | None) -> tuple[Floats, Floats | None]:
        import torch

        frames = [_through_jpeg(frame) for frame in pick(video, benchmark_frames(sum(1 for _ in video)))]
        pictures = prepare([*frames, *([] if earlier is None else [Image.fromarray(earlier)])])
        images = torch.from_numpy(pictures).to(self._device)
        with torch.no_grad(), torch.autocast(self._device, torch.bfloat16, enabled=self._device == "cuda"):
            encoding = self._model(images)["pose_enc"]
        cameras = self._to_cameras(encoding.float(), images.shape[-2:])[0][0].double().cpu().numpy()
        centres = -np.einsum("nij,ni->nj", cameras[:, :, :3], cameras[:, :, 3])
        if earlier is None:
            return centres, None
        # The benchmark's baseline is |t_0 - t_last|, which is the centres' distance only if t_0 is exactly 0.
        return centres[:-1], centres[0] + cameras[-1, :, 3] - cameras[0, :, 3]


def _through_jpeg(frame: Pixels) -> Image.Image:
    Image.fromarray(frame).save(file := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return Image.open(file)


def prepare(pictures: list[Image.Image]) -> Any:
    """(N, 3, H, 518) in 0..1: heights are rounded to a multiple of 14, cropped to 518, and padded white to match."""
    scaled = []
    for picture in pictures:
        height = max(round(picture.height * WIDTH / picture.width / PATCH), 1) * PATCH
        pixels = np.asarray(picture.resize((WIDTH, height), Image.Resampling.BICUBIC), dtype=np.float32) / 255
        scaled.append(pixels[max(height - WIDTH, 0) // 2 :][:WIDTH])
    gaps = [max(map(len, scaled)) - len(pixels) for pixels in scaled]
    padded = [
        np.pad(pixels, ((gap // 2, gap - gap // 2), (0, 0), (0, 0)), constant_values=1)
        for pixels, gap in zip(scaled, gaps, strict=True)
    ]
    return np.ascontiguousarray(np.stack(padded).transpose(0, 3, 1, 2))
