import framewalk


class Coins(framewalk.Rules):
    name = "coins"
    prompt = "The player walks around the walls, and picks up every coin."
    symbols = ".#@c"
    names = {"#": "wall", "@": "player", "c": "goal"}
    sizes = (5, 6, 7)

    def start(self, rng, size):
        cells = list("@cc".ljust(size + 3, "#").ljust(size * size, "."))
        rng.shuffle(cells)
        return ["".join(cells[row * size : (row + 1) * size]) for row in range(size)]

    def moves(self, cells):
        [(row, column)] = (cell for cell in cells if cells[cell] == "@")
        for ahead in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
            if cells.get(ahead) in (".", "c"):
                yield framewalk.Move({(row, column): ".", ahead: "@"}, slides=[((row, column), ahead)])

    def is_solved(self, cells):
        return "c" not in cells.values()
