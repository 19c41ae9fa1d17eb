"""Refusals about programs."""

from autocf.errors.base import Refusal

SHARED_ARGUMENT = Refusal(
    "shared-argument", "pass a separate tensor, or a `tf.TensorSpec`, for each name: `tf.identity(x)` makes one."
)
CAPTURED_TENSOR = Refusal(
    "captured-tensor", "pass it as an argument, or freeze its present value with `allow_constants=True`."
)
CAPTURED_STATE = Refusal(
    "captured-state", "pass its value as an argument and return the new value, or use `autocf.function`."
)
PROGRAM_VERSION = Refusal("program-version", "trace the function again, or load it with the autocf that saved it.")
NOT_COMPILABLE = Refusal(
    "not-compilable", "leave out `jit_compile=True`, so that autocf picks a compiler that can take it."
)
XLA_DEVICE = Refusal("xla-device", "call it on a CPU or GPU, or give each list a bound and draw no random numbers.")
NO_PROGRAM = Refusal("no-program", "use `autocf.function`, without `jit_compile=True`.")
NO_CODE = Refusal("no-code", "build the dataset, or call the compiled function, outside the program.")
