"""Refusals about source code."""

from autocf.errors.base import Refusal

NO_SOURCE = Refusal(
    "no-source", "define the function in a file or a notebook cell; if its file was edited, import it again."
)
NOT_CONVERTIBLE = Refusal("not-convertible", "move the branch or loop into a plain `def` of its own, and call that.")
TOO_LARGE = Refusal("too-large", "split the file, or move deeply nested blocks into functions of their own.")
NO_SUCH_FUNCTION = Refusal("no-such-function", "name a top-level function, a class, or `Class.method`.")
