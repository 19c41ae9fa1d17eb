"""What checking and exporting for XLA need of TensorFlow's private API."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.core.framework.kernel_def_pb2 import KernelDef
from tensorflow.python.eager import context
from tensorflow.python.framework import kernels

padded_to_bound = gen_xla_ops.xla_remove_dynamic_dimension_size


def compiler_ir(
    name: str, specs: Sequence[tf.TensorSpec], variables: Sequence[tf.Tensor], stage: str, device: str
) -> str:
    """XLA's form of a defined function, which takes tensors of these types and then the handles of variables."""
    with tf.device(device):
        full_name = tf.zeros([]).device
    found = context.context().get_compiler_ir(
        device_name=full_name,
        platform_name=None,
        function_name=name,
        flat_args=list(specs),
        captured_inputs=list(variables),
        stage=stage,
    )
    return str(found.decode())


def has_xla_kernel(kind: str, attributes: Mapping[str, tf.compat.v1.AttrValue]) -> bool:
    """Whether XLA can compile this operation with these dtypes."""

    def allows(constraint: KernelDef.AttrConstraint) -> bool:
        given = attributes.get(constraint.name)
        types = [] if given is None else given.list.type or [given.type] * bool(given.type)
        return all(each in constraint.allowed_values.list.type for each in types)

    return any(all(map(allows, kernel.constraint)) for kernel in _xla_kernels(kind))


@functools.cache
def _xla_kernels(kind: str) -> list[KernelDef]:
    _register_xla_kernels()
    return [each for each in kernels.get_registered_kernels_for_op(kind).kernel if each.device_type == "XLA_CPU_JIT"]


@functools.cache
def _register_xla_kernels() -> None:
    """TensorFlow registers them when it first compiles."""
    tf.function(lambda x: -x, autograph=False, jit_compile=True).experimental_get_compiler_ir(tf.TensorSpec([]))("hlo")
