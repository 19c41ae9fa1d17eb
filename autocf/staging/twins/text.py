"""`print`, and the builtins that make text."""

from __future__ import annotations

import functools
from typing import Any

from autocf.staging.border.crossing import call_library
from autocf.staging.expressions.text import print_, text
from autocf.staging.twins.table import twin


def _formatted(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    return call_library(original, *map(text, args), **kwargs)


twin(print, splits=False)(print_)
for _original in (str, repr, format, ascii):
    twin(_original)(functools.partial(_formatted, _original))
