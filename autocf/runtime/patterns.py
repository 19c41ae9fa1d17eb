"""The steps of `match`. Each gives the parts that the sub-patterns face, or None if the subject does not fit."""

from __future__ import annotations

_MATCH_SELF = 1 << 22  # CPython's flag for classes such as int, whose one positional pattern faces the subject.
_MISSING = object()


def matched(*captures: object) -> bool:
    """Lets the captures of a pattern stand in a condition."""
    return True


def match_sequence(
    subject: object, count: int, star: int | None = None, with_rest: bool = True
) -> tuple[object, ...] | None:
    """`count` patterns, of which the one at `star` takes the rest. `*_` does not look at it, however long it is."""
    match subject:
        case [*_] if star is None:
            return None if len(subject) != count else tuple(subject) if count else ()
        case [*_] if star is not None and (count == 1 or len(subject) >= count - 1):
            after = count - 1 - star
            if not with_rest:
                head = [subject[index] for index in range(star)]
                return (*head, None, *(subject[len(subject) - back] for back in range(after, 0, -1)))
            items = list(subject)
            end = len(items) - after
            return (*items[:star], items[star:end], *items[end:])
    return None


def match_mapping(subject: object, keys: tuple[object, ...], with_rest: bool = False) -> tuple[object, ...] | None:
    match subject:
        case {} if not keys or len(subject) >= len(keys):
            values = []
            for position, key in enumerate(keys):
                if key in keys[:position]:
                    raise ValueError(f"mapping pattern checks duplicate key ({key!r})")
                if (value := subject.get(key, _MISSING)) is _MISSING:
                    return None
                values.append(value)
            if with_rest:
                values.append({key: value for key, value in dict(subject).items() if key not in keys})
            return tuple(values)
    return None


def match_class(
    subject: object, kind: object, positional: int = 0, names: tuple[str, ...] = ()
) -> tuple[object, ...] | None:
    if not isinstance(kind, type):
        raise TypeError("called match pattern must be a class")
    if not isinstance(subject, kind):
        return None
    fields = getattr(kind, "__match_args__", ()) if positional else ()
    if type(fields) is not tuple:
        raise TypeError(f"{kind.__name__}.__match_args__ must be a tuple (got {type(fields).__name__})")
    matches_self = bool(positional and kind.__flags__ & _MATCH_SELF and not hasattr(kind, "__match_args__"))
    if positional > (allowed := len(fields) + matches_self):
        noun = "sub-pattern" if allowed == 1 else "sub-patterns"
        raise TypeError(f"{kind.__name__}() accepts {allowed} positional {noun} ({positional} given)")
    parts, names = [subject] * matches_self, fields[:positional] + names
    for position, name in enumerate(names):
        if name in names[:position]:
            raise TypeError(f"{kind.__name__}() got multiple sub-patterns for attribute {name!r}")
        if (value := getattr(subject, name, _MISSING)) is _MISSING:
            return None
        parts.append(value)
    return tuple(parts)
