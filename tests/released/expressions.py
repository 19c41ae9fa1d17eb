"""Each function takes one integer."""

import types

import tensorflow as tf


def logic(x):
    nothing, one = None, x * 0 + 1
    picked = (x > 0 and x < 3) or not x != -one
    if (x == one or x in (2, 3)) and nothing is None:
        return x if picked else -x
    return x + 100 if picked else x


def stores(x):
    row = [x, x]
    holder = types.SimpleNamespace(row=[x, x])
    grid = [[x, x], [x, x]]
    if x > 0:
        row[0] = x + 1
        holder.row[1] = x + 2
        grid[1][0] = x + 3
    grid[0:1][0][1] = x + 4
    first, (second, third) = row[0], holder.row
    return first + second + third + grid[1][0] + grid[0][1] + tf.stack(row).shape[0]


def containers(x):
    items, extra, options = [x], [x + 1], {"a": x}
    items += extra
    options |= {"b": x + 2}
    label = f"{len(items)} items"
    return max(*items) + sum([*items]) + dict(**options)["b"] + len(label)


def patterns(x):
    total = x
    for subject in ([x, x + 1], {"value": x}, types.SimpleNamespace(value=x)):
        match subject:
            case [first, second] if first > 0:
                total += second
            case {"value": value}:
                total += 10 * value
            case types.SimpleNamespace(value=1):
                total += 1000
    return total
