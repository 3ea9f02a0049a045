"""The games: rules, generators, solvers, geometry and drawing."""

from framewalk.puzzles.board import Board
from framewalk.puzzles.game import Artwork, Game, Level, State
from framewalk.puzzles.puzzle import Grade, Puzzle
from framewalk.puzzles.registry import GAMES, get_game, get_skin, load_level, parse_level
from framewalk.puzzles.skin import Skin

__all__ = [
    "GAMES",
    "Artwork",
    "Board",
    "Game",
    "Grade",
    "Level",
    "Puzzle",
    "Skin",
    "State",
    "get_game",
    "get_skin",
    "load_level",
    "parse_level",
]
