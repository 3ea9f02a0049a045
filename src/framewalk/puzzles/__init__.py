"""The games: rules, generators, solvers, geometry and drawing."""

from framewalk.puzzles.animation import Artwork
from framewalk.puzzles.board import Board
from framewalk.puzzles.cells.level import CellLevel
from framewalk.puzzles.cells.rules import Move, Rules
from framewalk.puzzles.game import Game, Level, State
from framewalk.puzzles.puzzle import Grade, Puzzle
from framewalk.puzzles.registry import GAMES, get_game, get_skin, load_level, parse_level
from framewalk.puzzles.skin import Skin

__all__ = [
    "GAMES",
    "Artwork",
    "Board",
    "CellLevel",
    "Game",
    "Grade",
    "Level",
    "Move",
    "Puzzle",
    "Rules",
    "Skin",
    "State",
    "get_game",
    "get_skin",
    "load_level",
    "parse_level",
]
