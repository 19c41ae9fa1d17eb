"""Operations on staged lists, ranges, choices and tensors against eager, on every point of a small grid."""

import itertools
import re
import textwrap

import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.random_programs.judge import load
from tests.support import agrees, attempt, traced

# Statements are parted by `;`, and the lines of one by `|`. Each may use the tensor `n`, the Python integers `i` and
# `j`, and these variables. What it leaves in `out` and in the lists is compared.
VARIABLES = {
    "items": "[k * 7 % 5 for k in range(n)]",
    "fixed": "[4, 1, 1, 3]",
    "ring": "collections.deque(k * 7 % 5 for k in range(n))",
    "v": "tf.constant([5, 3, 8, 3]) + n",
    "m": "tf.reshape(tf.range(12), [4, 3]) * 7 % 11 + n",
    "some": "tf.range(n) * 2",
    "limit": "None if n > 0 else i",
    "row": "(1, 2) if n > 0 else (3,)",
    "number": "1 if n > 0 else 2.5",
    "either": "1 if n > 0 else n",
    "table": "{'a': 1}\n    if n > 0:\n        table['b'] = 2",
}
HEADER = """\
import bisect, collections, contextlib, copy, dataclasses, fractions, heapq, itertools, threading
import numpy as np
import tensorflow as tf

first, second = tf.Variable(0), tf.Variable(0)
Pair = collections.namedtuple('Pair', 'a b')

@dataclasses.dataclass
class Point:
    x: int
    y: int

class Evens:
    def __init__(self, limit):
        self.limit = limit
    def __iter__(self):
        yield from (k for k in range(self.limit) if k % 2 == 0)

class Shelf(collections.abc.Mapping):
    def __init__(self, table):
        self.table = table
    def __getitem__(self, key):
        return self.table[key]
    __iter__ = __len__ = None

class Lazy:
    def __getattr__(self, name):
        return 7

def program(n, i, j):
    i, j, out = int(i), int(j), 0
"""
ON_LISTS = """
out = items[i]; out = items[i:j]; out = items[i:]; out = items[:i]; out = items[::i]; out = items[i::j]
out = items[i:j:2]; out = items[i:j:-1]; out = items[:i:j]; out = items[1:][i:j]; out = items[i:][j]
items[i] = 9; items[i] += j; items[i:j] = [7, 8]; items[i:j] = []; items[i:] = items; items[i::2] = [7]
del items[i]; del items[i:j]; del items[:i]; out = items.pop(i); items.insert(i, 9); items.remove(i)
out = items.index(i); out = items.count(i); out = i in items; items *= i; out = items * i; out = [i] * j + items
items.reverse(); items.sort(reverse=i > 0); items.sort(key=lambda k: k * i % 3); items.extend(items[i:])
items[i], items[j] = items[j], items[i]; out = items[i:] == items[:j]; out = [*items[:i]] < items[j:]
out = (i, j) >= (n, 1)
out = items[i:] >= [2]; out = list(tuple(items)[i:j]); out = max(items[i:j]); out = min(items[i:], default=j)
first, *out, last = items[i:]; out = list(reversed(items[i:]))[:j]; out = [*items[:i], 9, *items[j:]][i]
out = heapq.nlargest(i, items); out = bisect.bisect(sorted(items), i, j); out = bisect.bisect_left(fixed, i, 0, j % 5)
"""
ON_DEQUES = """
ring.rotate(i); out = ring[i]; ring[i] = 9; del ring[i]; ring.insert(i, 9); ring.remove(i); out = ring.popleft()
ring.extendleft(items[i:]); ring = collections.deque(items[i:], 2); ring += items[i:]
ring = collections.deque(items[:i], 3)|ring.extend(items[j:]); ring = collections.deque([], 0)|ring.extend(items)
ring = collections.deque(items[:i], 2)|ring.insert(j, 9); ring = collections.deque([1, 2], 3)|ring.insert(j, 9)
ring = collections.deque(items, 2)|ring.rotate(i)|ring.reverse()|ring.append(j)|del ring[i]
"""
ON_RANGES = """
out = list(range(i, j)); out = list(range(n, i, j)); out = list(reversed(range(i, n, j))); out = len(range(i, n, j))
out = range(i, n, 2)[j]; out = i in range(-3, n, j); out = bool(range(i, j)); out = range(i, j) == range(0, n)
out = list(tf.range(i, j)); out = [k for k in tf.range(i, n, j)]; out = [k for k in tf.range(n, i, -2)]
out = [a * b for a, b in zip(range(i), items[j:])]; out = [a * b for a, b in enumerate(items[j:], i)]
out = [a * b for a, b in zip(items[i:], items[:j], strict=True)]; out = sum(range(i, j, -1))
out = list(itertools.islice(items, i)); out = list(itertools.islice(items, i, j))
out = list(itertools.islice(items, i, None, j)); out = list(itertools.islice(itertools.count(i, j), n))
walk = iter(items * 2 + [i])|out = [a - b for a, b in zip(walk, walk)]
walk = iter(items)|out = [a - b for a, b in zip(walk, walk, strict=True)]
end, walk = object(), iter(items)|while (k := next(walk, end)) is not end:|    out += k
out = list(itertools.repeat(i, j)); out = [sum(pair) for pair in itertools.combinations(items[i:], 2)]
out = [*range(i), *v[:j].shape, *(k for k in items if k > i)]; out = range(i) != range(0, j, 2)
"""
ON_TENSORS = """
out = v[i]; out = m[i, j]; out = m[..., i]; out = m[i][j]; out = v[i:j]; out = v[::i]; out = m[i:, j]
out = v[i : i + 2]; out = tf.reduce_sum(v[i : i + 2]); out = tf.reduce_sum(v[i:j]); out = tf.reduce_max(m[:i], 0)
out = tf.reduce_prod(m[i:, :j]); out = tf.argmax(v[i:j]); out = tf.reduce_min(v[v > n + i + 4]); out = len(v[i:j])
out = tf.reduce_sum(v[:i] * v[:j]); out = tf.reduce_mean(v[i:j]); out = tf.reduce_sum(v[i:j:-1]); out = m[None, i, 1:]
out = tf.gather(v, i); out = tf.gather(m, [i, j], axis=1); out = tf.gather_nd(m, [i, j]); out = tf.one_hot(i, 3)
out = tf.slice(v, [i], [2]); out = tf.roll(v, i, 0); out = tf.tensor_scatter_nd_add(v, [[i], [j]], [1, 2])
out = np.arange(6).reshape(2, 3)[i, j]; out = np.arange(4)[i:j]; out = 'abcd'[i]; out = {0: 5, -1: 6}.get(i, j)
"""
ON_SHAPES = """
out = some.get_shape()[0]; out = getattr(some, 'shape')[0]; out = np.shape(some)[0]; out = np.prod(some.shape)
out = tf.TensorShape(some.shape)[0]; out = copy.deepcopy(some.shape)[0]; out = some.shape.with_rank(1)[0]
out = some.shape in [(1,), (0,)]; out = tf.ragged.range(some).shape[0]; out = tf.ragged.range(some).shape[1] is None
out = tf.RaggedTensor.from_tensor(some[None]).shape[1]; out = tf.sparse.from_dense(some).shape[0]
wide = some[:, None]|out = tf.reshape(wide, [np.prod(wide.shape[:1])] + wide.shape[1:]), len(str(wide.shape[1:]))
out = bool(some); out = round(tf.cast(n, tf.float32) / 2); out = max(tf.cast(n, tf.uint32), i) > 0
"""
ON_CHOICES = """
table['c'] = 1|table['b'] = 3|out = len(list(table))
out = fixed[:limit]; out = v[limit:]; fixed[:limit] = [5]; out = [0, *row]; out = limit.__class__ is int
out = len((abs if i > 0 else round).__name__); out = isinstance(1, int if i > 0 else float); out = tf.is_tensor(i)
out = Pair(i, j) == (1, 2); out = Point(i, 2) in [Point(1, 2)]; out = [Point(0, 2), Point(1, 2)].index(Point(i, 2))
list.insert(items, 1, 7); out = dict.get(table, 'b', 4); match range(i):|    case [_, _]:|        out = 1
out = ~(np.float64(1) > i); out = np.True_ + (i > 0); out = np.float64(1) / i; out = np.int64(2) ** i
first.assign(1)|steps = [first.assign_add(1) for _ in range(n)]|out = [step + 0 for step in steps]
first.assign(1)|out = n|if i > 0:|    out = first.assign_add(i)|out = out + 0
first.assign(1)|second.assign(2)|[first, second][i % 2].assign(9)|out = first + 0, second + 0
alias = fixed|alias *= i; out = float('nan') * i|out = out in [out]
with contextlib.ExitStack() as stack:|    stack.enter_context(contextlib.suppress(KeyError))|    out = {1: 5}[i]
out = np.uint8(200) + i * 10; out = isinstance(np.sqrt(i * i), np.floating)
out = tf.add(v[:2], [i, 1]); out = tf.where([i > 0, True], v[:2], [j, 0]); out = tf.sort([i, 1.5])
out = tf.maximum(items, tf.constant(1.5)); out = tf.reduce_sum(range(abs(i) + 1)); out = tf.cumsum([i, j], 0, i > 0)
out = isinstance(either, int); out = tf.is_tensor(either)
out = [*Evens(i)]; out = i in Evens(j); out, _ = Evens(i); out = 'b' in Shelf(table)
out = row.__len__(); kind = Point if i > 0 else Pair|out = issubclass(kind, tuple), kind.__qualname__ == 'Pair'
out = len(repr(Point(i, 2))); out = {'b': 9, **table}['b']; out = len(set(some.shape))
"""
REFUSED = """
out = isinstance(number + 1, int)
out = hasattr(either, 'shape'); out = range(i) in [range(0)]
out = next(reversed(table)) == 'b'; out = int(tf.as_string(n))
for place, k in enumerate(fixed):|    if k == i:|        fixed.append(7)
walk = reversed(fixed)|if i > 0:|    fixed.pop()|out = list(walk)
known = {}|keys = known.keys()|if i > 0:|    known['a'] = 1|out = len(keys)
Kind = KeyError if i > 0 else IndexError|raise Kind('no')
out = i == fractions.Fraction(2); out = Shelf(table).get('b', 0)
lazy = Lazy()|if i > 0:|    lazy.a = 1|out = lazy.a
done = threading.Event()|if i > 0:|    done.set()
"""
INDEXES = -5, -4, -2, -1, 0, 1, 2, 4


def statements(*texts):
    found = (each.strip() for text in texts for each in text.strip().replace("\n", ";").split(";"))
    return list(dict.fromkeys(found))


def program_and_inputs(statement):
    names = set(re.findall(r"(?<![.'])\b\w+", statement))
    setup = "".join(f"    {name} = {value}\n" for name, value in VARIABLES.items() if name in names)
    results = ["out", *(f"list({name})" for name in ("items", "fixed", "ring") if name in names)]
    body = textwrap.indent(f"{statement.replace('|', chr(10))}\nreturn {', '.join(results)}\n", "    ")
    grid = itertools.product((0, 1, 3), INDEXES if {"i", "limit"} & names else [0], INDEXES if "j" in names else [0])
    return load(HEADER + setup + body).program, [tuple(map(np.int32, point)) for point in grid]


@pytest.mark.sampled
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "statement",
    statements(ON_LISTS, ON_LISTS.replace("items", "fixed"), ON_DEQUES, ON_RANGES, ON_TENSORS, ON_SHAPES, ON_CHOICES),
)
def test_answers_as_eager_on_every_point(statement):
    program, inputs = program_and_inputs(statement)
    staged = traced(program, inputs, "function")
    pairs = ((values, attempt(program, values), attempt(staged, values)) for values in inputs)
    wrong = [pair for pair in pairs if not agrees(*pair[1:])]
    assert not wrong


@pytest.mark.parametrize("statement", statements(REFUSED))
def test_what_python_would_misread_is_refused(statement):
    with pytest.raises(autocf.AutocfError, match=r"random_\d+\.py:\d+"):
        traced(*program_and_inputs(statement))


def test_a_kernel_that_is_tried_for_its_error_runs():
    program, _ = program_and_inputs("try:|    tf.unstack(some, 3)|except Exception:|    out = -1")
    for mode in ("convert", "function"):
        staged = traced(program, [(0, 0, 0)], mode)
        assert attempt(staged, (3, 0, 0)) == 0
        assert isinstance(attempt(staged, (2, 0, 0)), tf.errors.InvalidArgumentError)


def test_a_dataclass_prints_its_fields_when_they_are_known(capfd):
    program, _ = program_and_inputs("print(Point(i, 2))")
    attempt(traced(program, [(0, 0, 0)]), (0, 7, 0))
    assert capfd.readouterr().out == "Point(x=7, y=2)\n"
