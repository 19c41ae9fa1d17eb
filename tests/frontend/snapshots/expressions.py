import contextlib
import math


class Shape:
    @staticmethod
    def kind(sides):
        if sides < 3:
            return "none"
        elif sides == 3:
            return "triangle"
        elif 4 <= sides < 0x10:
            return f"{sides}-gon\r\n"
        return "circle"

    async def fetch(self, source):
        return await source if source else None


def norm(values, floor=None):
    squares = [value * value for value in values if value]
    return math.sqrt(sum(squares)) if floor is None or squares else floor


def inverses(values):
    for value in values:
        try:
            yield 1 / value
        except ZeroDivisionError:
            yield math.inf


def describe(point):
    with contextlib.suppress(TypeError):
        match point:
            case (0, y):
                return y
            case _:
                return None
