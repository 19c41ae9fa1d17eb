"""Calls a program, and takes its gradient, from where people call functions other than directly."""

import itertools
import tempfile
import zlib

import tensorflow as tf

import autocf


def under_a_tape(staged, differentiated, module):
    return differentiated(staged)


def inside_tf_function(staged, differentiated, module):
    outer = tf.function(differentiated(staged), staged.input_signature, autograph=False)
    outer.get_concrete_function()
    return outer


def in_a_dataset(staged, differentiated, module):
    """Making an iterator rewrites the pipeline, which is slow, so only the first call does."""
    mapped, calls = inside_tf_function(staged, differentiated, module), itertools.count()

    def run(*values):
        data = tf.data.Dataset.from_tensors(values).map(mapped)
        return data.get_single_element() if next(calls) else next(iter(data))

    return run


def through_a_saved_model(staged, differentiated, module):
    """The module's variables become the loaded ones."""
    saved = tf.Module()
    saved.program, saved.weight, saved.tally = staged, module.weight, module.tally
    load = (tf.saved_model.load, autocf.load)[zlib.crc32(module.__name__.encode()) % 2]
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(saved, folder)
        loaded = load(folder)
    module.weight, module.tally = loaded.weight, loaded.tally
    return differentiated(lambda *values: loaded.program(*values))


SETTINGS = {"tape": under_a_tape, "outer": inside_tf_function, "dataset": in_a_dataset, "saved": through_a_saved_model}
