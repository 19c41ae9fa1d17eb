"""A slow trace or compilation shows a line on a terminal, and nothing else does."""

import io
import sys
import threading

import pytest
import tensorflow as tf

import autocf
from autocf import progress


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.drawn = lambda: is_terminal, threading.Event()

    def flush(self):
        self.drawn.set()


def watch(monkeypatch, silent_seconds, is_terminal=True):
    monkeypatch.setattr(progress, "SILENT_SECONDS", silent_seconds)
    monkeypatch.setattr(sys, "stderr", screen := Screen(is_terminal))
    return screen


def test_a_slow_trace_is_named_while_it_runs(monkeypatch):
    screen = watch(monkeypatch, 0)

    @autocf.function
    def inner(x):
        return x + 1

    @autocf.function
    @autocf.do_not_convert
    def slow(x):
        assert screen.drawn.wait(60)
        return inner(x)

    assert slow(tf.constant(1)) == 2
    shown = screen.getvalue()
    assert shown.startswith("\rautocf: tracing slow, ") and "\rautocf: tracing slow took " in shown
    assert "inner" not in shown


def test_a_slow_compilation_is_named(monkeypatch):
    def slow_pass(program):
        assert screen.drawn.wait(60)

    staged = autocf.function(tf.negative, passes=slow_pass)
    staged.get_concrete_function(tf.constant(1))
    screen = watch(monkeypatch, 0)
    assert staged(tf.constant(1)) == -1
    assert "autocf: compiling " in screen.getvalue()


def test_a_later_call_gets_nothing(monkeypatch):
    staged = autocf.function(tf.negative)
    staged(tf.constant(1))
    screen = watch(monkeypatch, 0)
    assert (staged(tf.constant(2)), screen.getvalue()) == (-2, "")


@pytest.mark.parametrize(("silent_seconds", "is_terminal"), [(600, True), (0, False)])
def test_a_quick_call_or_a_pipe_gets_nothing(monkeypatch, silent_seconds, is_terminal):
    screen = watch(monkeypatch, silent_seconds, is_terminal)
    assert autocf.function(lambda x: x if x > 0 else -x)(tf.constant(-1)) == 1
    assert screen.getvalue() == ""
