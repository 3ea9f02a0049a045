"""The built-in games of cells, a file each."""

from framewalk.puzzles.rules.flow_free import FlowFree
from framewalk.puzzles.rules.hanoi import Hanoi
from framewalk.puzzles.rules.key_door import KeyDoor
from framewalk.puzzles.rules.lights_out import LightsOut
from framewalk.puzzles.rules.odd_one_out import OddOneOut
from framewalk.puzzles.rules.sliding_puzzle import SlidingPuzzle
from framewalk.puzzles.rules.sokoban import Sokoban
from framewalk.puzzles.rules.sudoku import Sudoku

BUILT_IN = (Sokoban, SlidingPuzzle, FlowFree, KeyDoor, Hanoi, Sudoku, LightsOut, OddOneOut)
