"""A grammar of data that only the run knows: dicts, sets, heaps, recursion, linked objects, NumPy and strings.

It is laid out as `grammar` is. Its numbers are Python's own, and small.
"""

HEADER = """\
import collections
import heapq
import numpy as np


class Link:
    def __init__(self, value, following=None):
        self.value, self.next = value, following

    def end(self):
        return self if self.next is None else self.next.end()

    def values(self):
        link = self
        while link is not None:
            yield link.value
            link = link.next


def digest(numbers):
    total = 0
    for number in numbers:
        total = (total * 3 + number) % 101
    return total


def paths(size):
    return 1 if size < 2 else paths(size - 1) + paths(size - 2)


"""

VARIABLES = {
    "i": "i = int(n)",
    "k": "k = 1",
    "table": "table = {0: 1}",
    "pairs": "pairs = {}",
    "counts": "counts = collections.Counter()",
    "groups": "groups = collections.defaultdict(list)",
    "seen": "seen = set()",
    "heap": "heap = []",
    "stack": "stack = [2]",
    "head": "head = first = Link(0)",
    "cells": "cells = np.zeros(5, np.int64)",
    "word": "word = 'a'",
}

READINGS = {
    "i": "i",
    "k": "k",
    "table": "digest(key * 3 + value for key, value in table.items())",
    "pairs": "digest(row + 2 * column + value for (row, column), value in pairs.items())",
    "counts": "digest(counts.values())",
    "groups": "digest(key + sum(group) for key, group in groups.items())",
    "seen": "digest(sorted(seen))",
    "heap": "digest(rank + 2 * item for rank, item in heap)",
    "stack": "digest(stack)",
    "head": "digest(head.values())",
    "cells": "digest(cells.tolist())",
    "word": "len(word) + word.count('1')",
}
RESULT = "<float>, <int>"

EXPRESSIONS = {
    "float": (["x"], ["x + <int>"]),
    "key": (["i", "0", "i", "k", "2", "i % 2", "len(xs)"], ["<int> % 5"]),
    "int": (
        ["i", "k", "1", "len(table)", "len(seen)", "head.value", "len(word)", "stack[-1]", "int(cells[1])"],
        [
            "((<int> + <int>) % 7)",
            "(<int> if <test> else <int>)",
            "table.get(<key>, 3)",
            "table[<key>]",
            "counts[<key>]",
            "pairs.get((<key>, <key>), 0)",
            "len(groups[<key>])",
            "(heap[0][1] if heap else 0)",
            "max(seen, default=0)",
            "int(cells[<key> % 5])",
            "int(cells.sum() % 5)",
            "int(np.argmax(cells))",
            "word.find(str(<key>))",
            "paths(<key> % 4)",
        ],
    ),
    "test": (
        ["flag", "i % 2 == 0", "x > 0", "i in table", "k in seen", "head.next is None", "word.endswith('2')"],
        ["<int> > <int>", "<key> in table", "<key> not in seen", "(<test> and <test>)", "(not <test>)", "cells.any()"],
    ),
}

SIMPLE = [
    "k = (k * 3 + <int>) % 5",
    "table[<key>] = <int>",
    "table[<key>] = <int>",
    "k = table.pop(<key>, 2) % 5",
    "k = table.setdefault(<key>, <int>) % 5",
    "pairs[<key>, <key>] = <int>",
    "counts[<key>] += 1",
    "groups[<key>].append(<int>)",
    "seen.add(<key>)",
    "seen.discard(<key>)",
    "seen = seen | {<key>}",
    "heapq.heappush(heap, (<int>, <key>))",
    "if heap:\n    k = heapq.heappop(heap)[1]",
    "stack.append(<int>)",
    "stack.sort(reverse=True)",
    "head = Link(<int>, head)",
    "head.value = <int>",
    "head.end().next = Link(<int>)",
    "first.value += 1\nhead.value *= 2",
    "if head.next is not None:\n    head = head.next",
    "cells[<key> % 5] += <int>",
    "cells[1:] = cells[:-1] + 1",
    "cells = np.minimum(cells * 2, <int>)",
    "word = (word + str(<int>))[-4:]",
    "word = f'{<key>}{word[:2]}'.upper()",
]
RESIZING = []

COMPOUND = [
    "if <test>:\n    <block>",
    "if <test>:\n    <block>\nelse:\n    <block>",
    "for <walk>:\n    <loop>",
    "for <walk>:\n    <loop>",
    "fuel<id> = int(n)\nwhile fuel<id> > 0 and <test>:\n    fuel<id> -= 1\n    i = fuel<id>\n    <loop>",
    "try:\n    <risk>\n    <block>\nexcept LookupError:\n    <block>",
    "def visit<id>(i):\n    <change>\n    if i > 0 and <test>:\n        return visit<id>(i - 1) + <int>\n    return 1\n"
    "k = visit<id>(<key> % 4) % 5",
    "def fork<id>(i):\n    if i < 2:\n        return <int>\n    left = fork<id>(i - 1)\n    <change>\n"
    "    return left + 2 * fork<id>(i - 2)\nk = fork<id>(int(n)) % 5",
]

PIECES = {
    "walk": [
        "i in range(n)",
        "i in range(3)",
        "i in (2, 0, 1)",
        "i in list(table)",
        "i in sorted(seen)",
        "i in stack[:3]",
    ],
    "risk": ["k = table[<key>] % 5", "del table[<key>]", "seen.remove(<key>)", "k = heapq.heappop(heap)[1]"],
    # These rebind no variable, so a helper needs no `nonlocal`.
    "change": [
        "table[i] = <int>",
        "counts[<key>] += 1",
        "seen.add(<key>)",
        "stack.append(i)",
        "groups[i % 2].append(k)",
        "head.value += i",
        "cells[i % 5] += 1",
    ],
}
