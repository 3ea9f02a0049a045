# The public names. Each is imported on first use.
from .api import train as train
from .data import Item as Item, Task as Task, TaskKind as TaskKind
from .data.generate import generate_levels as generate_levels
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.video_model import load_model as load_model
from .flow.objective import Batch as Batch, LossTerm as LossTerm, Needs as Needs, Objective as Objective
from .models.cost import Cost as Cost
from .models.family import Family as Family
from .navigation import navigation_metrics as navigation_metrics
from .preferences import rap_walk as rap_walk
from .puzzles import Artwork as Artwork, Board as Board, Game as Game, Grade as Grade, Level as Level, Skin as Skin, load_level as load_level
from .rewards import Reward as Reward, Score as Score
from .rewards.judges import Judge as Judge
from .scoring.videos.batch import verify_videos as verify_videos
from .verifier import RewardWeights as RewardWeights, Tolerances as Tolerances, Verdict as Verdict, Violation as Violation, verify_video as verify_video
from .runtime.errors import FramewalkError as FramewalkError

__version__: str
