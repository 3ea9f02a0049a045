"""A decoder that needs no weights: structure from motion, one view at a time."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from framewalk.navigation.bundle import Bundle, adjust
from framewalk.navigation.decoder import DecodingError, StillCameraError, benchmark_frames, pick
from framewalk.navigation.features import find_tracks
from framewalk.navigation.metrics import Floats
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels, resize

VIEWS = 25
"""One more than a multiple of 8, so that the benchmark's nine frames are among them."""
LONGEST_SIDE = 640
FEWEST_POINTS = 12
FEWEST_TO_START = 25
MIN_PARALLAX = math.radians(1.0)
MAX_ERROR = 3.0
ADJUST_EVERY = 3
STILL_SHARE = 0.25


class Geometric:
    """`fov` is a first guess of the horizontal field of view, in degrees. It is refined where the camera turns."""

    def __init__(self, fov: float = 75) -> None:
        if not (isinstance(fov, int | float) and 10 <= fov <= 160):
            raise FramewalkError(f"The field of view is {fov!r}. Give 10 to 160 degrees.")
        self.fov = fov

    def __call__(self, video: Iterable[Pixels], earlier: Pixels | None) -> tuple[Floats, Floats | None]:
        if (length := sum(1 for _ in video)) < 2:
            raise DecodingError("The clip has one frame, and so no path.")
        # A generator stretches the real picture, so that picture has the true proportions.
        sides = np.array((next(iter(video)) if earlier is None else earlier).shape[1::-1])
        size = np.maximum(sides * min(LONGEST_SIDE / sides.max(), 1), 1).astype(int)
        indices, before = benchmark_frames(length, VIEWS), [] if earlier is None else [earlier]
        views = [resize(view, *size.tolist()) for part in (before, pick(video, indices)) for view in part]
        names = ["the earlier picture"] * len(before) + [f"frame {index}" for index in indices]
        focal = size[0] / 2 / math.tan(math.radians(self.fov) / 2)
        tracks = find_tracks(views) - (size - 1) / 2
        scene = _Reconstruction(tracks, float(focal), names)
        try:
            scene.build()
        except (DecodingError, cv2.error, np.linalg.LinAlgError) as error:
            if _stays_in_place(tracks[len(before) :], float(focal)):
                raise StillCameraError("The camera does not move from its place.") from None
            if isinstance(error, DecodingError):
                raise
            raise DecodingError("The points that were followed fit no camera motion.") from None
        rotations, centres = scene.rotations, -(scene.rotations.mT @ scene.translations[..., None])[..., 0]
        centres = (centres - centres[len(before)]) @ rotations[len(before)].T
        chosen = [len(before) + indices.index(index) for index in benchmark_frames(length)]
        return centres[chosen], centres[0] if before else None


def _stays_in_place(tracks: Floats, focal: float) -> bool:
    """Whether every view is the first one, at most turned. `tracks` are (views, points, 2), from the centre."""
    rays = np.concatenate([tracks, np.full_like(tracks[..., :1], focal)], axis=2)
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    for later in rays[1:]:
        shared = ~np.isnan(rays[0, :, 0] + later[:, 0])
        # A watermark stays in place too, so a fair share of the view must.
        if shared.sum() < max(FEWEST_POINTS, STILL_SHARE * (~np.isnan(later[:, 0])).sum()):
            return False
        turn, _ = Rotation.align_vectors(later[shared], rays[0, shared])
        if np.median(np.linalg.norm(turn.apply(rays[0, shared]) - later[shared], axis=1)) > MIN_PARALLAX:
            return False
    return True


class _Reconstruction:
    """Cameras that are not placed yet, and points that are not located yet, are NaN."""

    def __init__(self, tracks: Floats, focal: float, names: list[str]) -> None:
        self.tracks, self.names, self.focal, self._expected_focal = tracks, names, focal, focal
        self.rotations, self.translations = np.full((len(tracks), 3, 3), np.nan), np.full((len(tracks), 3), np.nan)
        self.points = np.full((tracks.shape[1], 3), np.nan)

    @property
    def _camera(self) -> Floats:
        return np.diag([self.focal, self.focal, 1.0])

    @property
    def _is_placed(self) -> np.ndarray:
        return ~np.isnan(self.translations[:, 0])

    def build(self) -> None:
        self._start()
        for number in range(1, len(self.tracks) - 1):
            known = (~np.isnan(self.tracks[..., 0] + self.points[:, 0])).sum(axis=1)
            self._place(int(np.where(self._is_placed, -1, known).argmax()))
            self._locate_points()
            if number % ADJUST_EVERY == 0:
                self._adjust(4)
                self._locate_points()
        self._adjust(30)

    def _start(self) -> None:
        """From the first view and the one that gives the most points with it."""
        best: tuple[int, int, Floats, Floats] | None = None
        most_shared = 0
        for view in range(1, len(self.tracks)):
            shared = ~np.isnan(self.tracks[[0, view], :, 0]).any(axis=0)
            most_shared = max(most_shared, shared.sum())
            if shared.sum() < FEWEST_TO_START:
                continue
            first, second = self.tracks[0, shared], self.tracks[view, shared]
            if np.median(np.linalg.norm(first - second, axis=1)) < 1:
                continue
            essential, agrees = cv2.findEssentialMat(first, second, self._camera, cv2.RANSAC, 0.9999, 1.0)
            if essential is not None:
                _, rotation, translation, _ = cv2.recoverPose(essential[:3], first, second, self._camera, mask=agrees)
                count = self._begin_with(view, rotation, translation[:, 0])
                if best is None or count > best[0]:
                    best = count, view, rotation, translation[:, 0]
        if most_shared < FEWEST_TO_START:
            raise DecodingError(
                f"Too little of {self.names[0]} is seen again: it is blurred or bare, or of another scene."
            )
        if best is None or best[0] < FEWEST_TO_START:
            raise DecodingError("The camera does not move enough to measure depth.")
        self._begin_with(*best[1:])
        self._adjust(8)

    def _begin_with(self, view: int, rotation: Floats, translation: Floats) -> int:
        self.rotations[:] = self.translations[:] = self.points[:] = np.nan
        self.rotations[[0, view]], self.translations[[0, view]] = (np.eye(3), rotation), (np.zeros(3), translation)
        self._locate_points()
        return int((~np.isnan(self.points[:, 0])).sum())

    def _place(self, view: int) -> None:
        known, agreeing = ~np.isnan(self.tracks[view, :, 0] + self.points[:, 0]), None
        if known.sum() >= FEWEST_POINTS:
            points, seen = self.points[known], self.tracks[view, known]
            _, turn, shift, agreeing = cv2.solvePnPRansac(
                points,
                seen,
                self._camera,
                None,
                iterationsCount=300,
                reprojectionError=MAX_ERROR,
                flags=cv2.SOLVEPNP_SQPNP,
            )
        if agreeing is None or len(agreeing) < FEWEST_POINTS:
            raise DecodingError(
                f"The camera is lost at {self.names[view]}: too few points fit the other frames. The scene may blur, "
                "morph or cut there."
            )
        turn, shift = cv2.solvePnPRefineLM(
            points[agreeing[:, 0]], seen[agreeing[:, 0]], self._camera, None, turn, shift
        )
        self.rotations[view], self.translations[view] = cv2.Rodrigues(turn)[0], shift[:, 0]

    def _locate_points(self) -> None:
        """Each new point is where its rays pass closest, if they meet at an angle and in front of the cameras."""
        new, placed = np.isnan(self.points[:, 0]), self._is_placed
        tracks, rotations, translations = self.tracks[placed][:, new], self.rotations[placed], self.translations[placed]
        rays = np.concatenate([tracks / self.focal, np.ones_like(tracks[..., :1])], axis=2) @ rotations
        is_seen = ~np.isnan(tracks[..., 0])
        rays = np.nan_to_num(rays / np.linalg.norm(rays, axis=2, keepdims=True))
        across = is_seen[..., None, None] * np.eye(3) - rays[..., :, None] * rays[..., None, :]
        centres = -rotations.mT @ translations[..., None]
        points = np.linalg.solve(across.sum(axis=0) + 1e-12 * np.eye(3), (across @ centres[:, None]).sum(axis=0))[
            ..., 0
        ]
        widest = np.where(is_seen[:, None] & is_seen, np.einsum("apk,bpk->abp", rays, rays), 1).min(axis=(0, 1))
        errors = np.linalg.norm(Bundle(rotations, translations, points, self.focal).errors(tracks), axis=2)
        is_sound = (widest < math.cos(MIN_PARALLAX)) & ~(errors > MAX_ERROR).any(axis=0)
        self.points[new] = np.where(is_sound[:, None], points, np.nan)

    def _adjust(self, iterations: int) -> None:
        placed, located = self._is_placed, ~np.isnan(self.points[:, 0])
        bundle = Bundle(self.rotations[placed], self.translations[placed], self.points[located], self.focal)
        bundle = adjust(bundle, self.tracks[placed][:, located], self._expected_focal, iterations)
        self.rotations[placed], self.translations[placed] = bundle.rotations, bundle.translations
        self.points[located], self.focal = bundle.points, bundle.focal
