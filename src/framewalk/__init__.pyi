# The public names. Each is imported on first use.
from .api import train as train
from .data import Item as Item
from .data import Task as Task
from .data import TaskKind as TaskKind
from .data.generate import generate_levels as generate_levels
from .evaluation.any_model import evaluate as evaluate
from .evaluation.video_model import load_model as load_model
from .flow.objective import Batch as Batch
from .flow.objective import LossTerm as LossTerm
from .flow.objective import Needs as Needs
from .flow.objective import Objective as Objective
from .models.cost import Cost as Cost
from .models.family import Family as Family
from .navigation import navigation_metrics as navigation_metrics
from .preferences import rap_walk as rap_walk
from .puzzles import Artwork as Artwork
from .puzzles import Board as Board
from .puzzles import Game as Game
from .puzzles import Grade as Grade
from .puzzles import Level as Level
from .puzzles import Move as Move
from .puzzles import Rules as Rules
from .puzzles import Skin as Skin
from .puzzles import load_level as load_level
from .rewards import Reward as Reward
from .rewards import Score as Score
from .rewards.judges import Judge as Judge
from .runtime.errors import FramewalkError as FramewalkError
from .scoring.videos.batch import verify_videos as verify_videos
from .verifier import RewardWeights as RewardWeights
from .verifier import Tolerances as Tolerances
from .verifier import Verdict as Verdict
from .verifier import Violation as Violation
from .verifier import verify_video as verify_video

__version__: str
