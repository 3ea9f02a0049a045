"""Games that use nothing optional, and move in ways that no built-in one does."""

import framewalk
from framewalk import Move

WAYS = ((0, 1), (1, 0), (0, -1), (-1, 0))


def ahead(cell, way, cells=1):
    return cell[0] + cells * way[0], cell[1] + cells * way[1]


def scattered(rng, size, things):
    cells = list(things.ljust(size * size, "."))
    rng.shuffle(cells)
    return ["".join(cells[row * size : (row + 1) * size]) for row in range(size)]


class Lamps(framewalk.Rules):
    name = "lamps"
    prompt = "Put every {light} out."
    symbols = ".L"
    sizes = (3, 4, 5)

    def start(self, rng, size):
        return ["".join(rng.choices(".L", k=size)) for _ in range(size)]

    def moves(self, cells):
        for cell in cells:
            near = [cell, *(ahead(cell, way) for way in WAYS)]
            yield Move({other: "L" if cells[other] == "." else "." for other in near if other in cells})

    def is_solved(self, cells):
        return "L" not in cells.values()


class Pegs(framewalk.Rules):
    """A piece passes over another, which goes."""

    name = "pegs"
    prompt = "Jump pegs until one is left."
    symbols = ".o"
    sizes = (4, 5)

    def start(self, rng, size):
        return scattered(rng, size, "o" * (size + 1))

    def moves(self, cells):
        for cell in cells:
            for over, onto in ((ahead(cell, way), ahead(cell, way, 2)) for way in WAYS):
                if (cells[cell], cells.get(over), cells.get(onto)) == ("o", "o", "."):
                    yield Move({cell: ".", over: ".", onto: "o"}, slides=[(cell, onto)])

    def is_solved(self, cells):
        return list(cells.values()).count("o") == 1


class Traffic(framewalk.Rules):
    """A car of two cells slides any distance in one move."""

    name = "traffic"
    prompt = "Drive the car R to the right edge."
    symbols = ".RABC"
    sizes = (5,)

    def start(self, rng, size):
        rows = [["."] * size for _ in range(size)]
        rows[2][:2] = "RR"
        for car, column in zip("ABC", range(2, size), strict=True):
            top = rng.randrange(size - 1)
            rows[top][column] = rows[top + 1][column] = car
        return ["".join(row) for row in rows]

    def moves(self, cells):
        for car in "RABC":
            body = [cell for cell in cells if cells[cell] == car]
            for way in WAYS[car != "R" :: 2]:
                for distance in range(1, 5):
                    moved = [ahead(cell, way, distance) for cell in body]
                    if any(cells.get(cell) not in (".", car) for cell in moved):
                        break
                    yield Move(
                        dict.fromkeys(body, ".") | dict.fromkeys(moved, car), list(zip(body, moved, strict=True))
                    )

    def is_solved(self, cells):
        return cells[2, 4] == "R"


class Sorting(framewalk.Rules):
    """Two pieces pass through each other, on a board of one row."""

    name = "sorting"
    prompt = "Swap neighbours until the letters are in order."
    symbols = " abcdeé"
    sizes = (4, 5, 6)

    def start(self, rng, size):
        return ["".join(rng.sample(self.symbols[1:], size))]

    def moves(self, cells):
        for left, right in zip(cells, list(cells)[1:], strict=False):
            yield Move({left: cells[right], right: cells[left]}, slides=[(left, right), (right, left)])

    def is_solved(self, cells):
        return list(cells.values()) == sorted(cells.values())


class Ice(framewalk.Rules):
    name = "ice"
    prompt = "Slide until something is in the way, and stop on the goal."
    symbols = ".#@g+"
    names = {"#": "wall", "@": "player", "g": "goal", "+": "player on goal"}
    sizes = (5,)

    def start(self, rng, size):
        return scattered(rng, size, "@g####")

    def moves(self, cells):
        [here] = (cell for cell in cells if cells[cell] in "@+")
        for way in WAYS:
            end = here
            while cells.get(ahead(end, way)) in (".", "g"):
                end = ahead(end, way)
            if end != here:
                left, reached = "g" if cells[here] == "+" else ".", "+" if cells[end] == "g" else "@"
                yield Move({here: left, end: reached}, slides=[(here, end)])

    def is_solved(self, cells):
        return "+" in cells.values()
