"""MiniGrid's lava crossing as a game of your own. From the repository's root:

framewalk generate --game examples.minigrid_lava:LavaCrossing --count 4 --out data/lava
framewalk verify answer.mp4 --state state.json --plugin examples.minigrid_lava:LavaCrossing

The state may be of MiniGrid's own pictures: its key tells how each symbol looks there.
"""

import framewalk

FACING = ">v<^"
ON_GOAL = "wxyz"
AHEAD = ((0, 1), (1, 0), (0, -1), (-1, 0))


class LavaCrossing(framewalk.Rules):
    name = "minigrid_lava"
    prompt = "The arrow turns a quarter or steps ahead, until it reaches the goal. It never touches the lava."
    symbols = ".#LG" + FACING + ON_GOAL
    sizes = (7, 9, 11)

    def start(self, rng, size):
        """Rivers of lava run across the room, each with one ford."""
        rows = [["#"] * size, *(["#", *"." * (size - 2), "#"] for _ in range(size - 2)), ["#"] * size]
        for river in rng.sample(range(2, size - 2, 2), size // 4):
            rows[river][1:-1] = "L" * (size - 2)
            rows[river][rng.randrange(1, size - 1)] = "."
        rows[1][rng.randrange(1, size - 1)], rows[-2][-2] = rng.choice(FACING), "G"
        return ["".join(row) for row in rows]

    def moves(self, cells):
        for (row, column), symbol in cells.items():
            if symbol in FACING:
                way = FACING.index(symbol)
                for turn in (-1, 1):
                    yield framewalk.Move({(row, column): FACING[(way + turn) % 4]})
                ahead = row + AHEAD[way][0], column + AHEAD[way][1]
                if cells.get(ahead) in (".", "G"):
                    arrived = ON_GOAL[way] if cells[ahead] == "G" else symbol
                    yield framewalk.Move({(row, column): ".", ahead: arrived}, slides=[((row, column), ahead)])

    def is_solved(self, cells):
        return any(symbol in ON_GOAL for symbol in cells.values())
