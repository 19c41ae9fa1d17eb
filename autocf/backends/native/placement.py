"""Native code runs what is placed on any CPU of this process, as a replica's work is, and then moves the results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import tensorflow as tf

from autocf.program import Builder, Operation, Program, Value, rewrite
from autocf.tf_private import plugins


def unplaced(program: Program) -> Program:
    def step(builder: Builder, operation: Operation) -> Sequence[Value] | None:
        is_here = operation.device and plugins.is_local_cpu(operation.device)
        return builder.add(operation.but(device="")) if is_here else None

    producers, body = program.body.producers, rewrite(program.body, step)
    if body is program.body:
        return program
    devices = tuple(producers[value].device if value in producers else "" for value in program.body.outputs)
    return replace(program.with_body(body), output_devices=devices)


def placed(tensors: Sequence[tf.Tensor], devices: Sequence[str]) -> list[tf.Tensor]:
    def moved(tensor: tf.Tensor, device: str) -> tf.Tensor:
        if not device or tensor.device.endswith(device):
            return tensor
        with tf.device(device):
            return tf.raw_ops.Identity(input=tensor)

    return list(map(moved, tensors, devices))
