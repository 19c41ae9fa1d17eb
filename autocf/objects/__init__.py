"""One protocol for Python's objects, with an entry for each type. Importing the package registers them."""

from autocf.objects import containers, instances, places, records, tensors  # noqa: F401
