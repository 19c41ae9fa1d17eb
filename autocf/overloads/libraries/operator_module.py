"""`bool`, and the functions of `operator` that stand for syntax which converted code does not leave to Python."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from autocf.overloads.callees import call
from autocf.overloads.libraries.introspection import getattr_
from autocf.overloads.libraries.methods import united
from autocf.overloads.syntax import coercion, comparisons, in_place, items
from autocf.overloads.syntax.iteration import len_
from autocf.overloads.table import FINDERS, overload
from autocf.staging.control.conditionals import not_
from autocf.staging.control.truth import truth
from autocf.staging.values.staged import ARITHMETIC
from autocf.staging.values.weak import weak_bool


def _by(staged: Callable[..., object], operation: Callable[..., object], left: object, right: object) -> object:
    return staged(left, right, operation)


_SYNTAX: dict[object, Callable[..., object]] = {
    operator.eq: comparisons.eq,
    operator.ne: comparisons.ne,
    **{f: partial(_by, comparisons.ordered, f) for f in (operator.lt, operator.le, operator.gt, operator.ge)},
    **{getattr(operator, f"i{name}"): in_place.staged(name) for name in ARITHMETIC},
    **{f: partial(_by, united, f) for f in (operator.or_, operator.ior)},
    operator.is_: comparisons.is_,
    operator.is_not: lambda a, b: not_(comparisons.is_(a, b)),
    operator.contains: lambda container, item: comparisons.in_(item, container),
    operator.not_: not_,
    operator.truth: lambda value: weak_bool(truth(value)),
    bool: lambda value=False: weak_bool(truth(value)),
    operator.getitem: items.getitem,
    operator.delitem: items.delitem,
    operator.index: coercion.as_integer,
    operator.length_hint: lambda x, default=0: len_(x) if hasattr(x, "__len__") else operator.length_hint(x, default),
}
for _original, _staged in _SYNTAX.items():
    overload(_original, splits=False)(_staged)


@overload(operator.setitem)
def setitem(container: object, index: object, value: object) -> None:
    if items.setitem(container, index, value) is not container:
        raise TypeError("a tensor cannot be changed in place")


def _find(getter: Any) -> Callable[[object], object] | None:
    """These objects would reach past the runtime for an item, an attribute or a method."""
    kind = type(getter)
    if kind not in (operator.itemgetter, operator.attrgetter, operator.methodcaller):
        return None
    make, keys = getter.__reduce__()
    if kind is operator.methodcaller:
        name, *args = list(getattr(make, "args", ())) + list(keys)
        kwargs = getattr(make, "keywords", {})
        return lambda owner: call(getattr_(owner, name))(*args, **kwargs)

    def get(owner: object, key: Any) -> object:
        return (
            items.getitem(owner, key)
            if kind is operator.itemgetter
            else functools.reduce(getattr_, key.split("."), owner)
        )

    return lambda owner: get(owner, *keys) if len(keys) == 1 else tuple(get(owner, key) for key in keys)


FINDERS.append(_find)
