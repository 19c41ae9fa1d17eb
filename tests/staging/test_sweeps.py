"""Each operation on lists, ranges and tensors against eager, for every length and index of a small grid."""

import itertools
import textwrap

import numpy as np
import pytest

from tests.random_programs.judge import load
from tests.support import agrees, attempt, traced

# A statement may use `items`, a list of `n` numbers; `ring`, the same as a deque; `fixed`, a list of four; the vector
# `v` and the matrix `m`; and the Python integers `i` and `j`. What it leaves in those and in `out` is compared.
PROGRAM = """\
import bisect, collections, heapq, itertools
import numpy as np
import tensorflow as tf

def program(n, i, j):
    i, j, out = int(i), int(j), 0
    v, m = tf.constant([5, 3, 8, 3]) + n, tf.reshape(tf.range(12), [4, 3]) * 7 % 11 + n
    items, fixed = [k * 7 % 5 for k in range(n)], [4, 1, 1, 3]
    ring = collections.deque(items)
{statement}
    return {compared}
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
STATEMENTS = [
    each.strip().replace("|", "\n")
    for text in (ON_LISTS, ON_LISTS.replace("items", "fixed"), ON_DEQUES, ON_RANGES, ON_TENSORS)
    for each in text.strip().replace("\n", ";").split(";")
]
INDEXES = -5, -4, -2, -1, 0, 1, 2, 4


def inputs_for(statement, uses):
    columns = [(0, 1, 3), *(INDEXES if name in uses else [0] for name in "ij")]
    return [tuple(map(np.int32, values)) for values in itertools.product(*columns)]


@pytest.mark.parametrize("statement", dict.fromkeys(STATEMENTS))
def test_on_every_length_and_index(statement):
    uses = compile(statement, "", "exec")
    uses = {*uses.co_names, *(name for inner in uses.co_consts for name in getattr(inner, "co_names", ()))}
    compared = [f"list({name})" for name in ("items", "fixed", "ring") if name in uses]
    source = PROGRAM.format(statement=textwrap.indent(statement, "    "), compared=", ".join(["out", *compared]))
    program, inputs = load(source).program, inputs_for(statement, uses)
    staged = traced(program, inputs, "function")
    pairs = ((values, attempt(program, values), attempt(staged, values)) for values in inputs)
    wrong = [pair for pair in pairs if not agrees(*pair[1:])]
    assert not wrong
