"""Refusals about what no graph can do."""

from autocf.errors.base import Refusal

MISMATCH = Refusal(
    "mismatch", "give the value one dtype and structure on every path, as in `y = tf.cast(y, tf.float32)`."
)
UNSETTLED_LOOP = Refusal(
    "unsettled-loop", "keep the structure of the loop's state fixed, and put what grows into a list or a tensor."
)
HIDDEN_STATE = Refusal(
    "hidden-state",
    "keep that state in a tensor, list, dict or `tf.Variable`; use `tf.random` and `tf.data` for draws and streams; "
    "put once-only work in `with tf.init_scope():`; or vouch for a harmless package with `autocf.add_library`.",
)
OUTLIVES_CALL = Refusal(
    "outlives-call", "keep it in a `tf.Variable` and use `assign`, or set it first in the same call, as in `n = 0`."
)
SHARED_OBJECT = Refusal(
    "shared-object", "make a new object in place of changing this one, as in `dataclasses.replace(item, x=x)`."
)
NEEDS_VALUE = Refusal(
    "needs-value", "compute it with TensorFlow operations, or return the value and use it outside the function."
)
RUN_TIME_LENGTH = Refusal("run-time-length", "turn the list into a tensor first, with `tf.stack(items)`.")
UNCONVERTED_BRANCH = Refusal(
    "unconverted-branch", "call that code from a converted function, or decorate it with `@autocf.convert`."
)
RECURSION = Refusal("recursion", "write it as a loop over a list used as a stack, or end with `return f(...)`.")
STEERED_GENERATOR = Refusal(
    "steered-generator", "consume the generator in one `for` loop, or collect it first with `list(...)`."
)
UNCATCHABLE = Refusal("uncatchable", "test for the condition with `if` before the call that would fail.")
LOST_WRITES = Refusal(
    "lost-writes",
    "test for the condition with `if` and `raise`, which keeps every write, or make the writes at the function's end.",
)
WRONG_HINT = Refusal("wrong-hint", "correct the hint, or remove it: no program needs one.")
KERAS_MARK = Refusal(
    "keras-mark",
    "give it one on every path or on none: `tf.identity(x)` drops both, `supports_masking = True` passes the input's "
    "mask on, and a loss with `from_logits=True` needs no softmax.",
)
KERAS_LOSS = Refusal(
    "keras-loss",
    "add the loss up in a variable that starts at zero, and call `add_loss` once, after the branch or loop.",
)
REPLICAS_MEET = Refusal(
    "replicas-meet",
    "decide outside the replicas, as in `if step % 4 == 0: strategy.run(apply_gradients)`; for gradient accumulation, "
    "Keras' optimisers also take `gradient_accumulation_steps`.",
)


REPLICAS_HANG = Refusal(
    "replicas-hang", "make the iterator outside the function, with `iter(dataset)`, and pass that in."
)
