"""Property tests that are quick by default, and long under `-m slow`."""

import pytest
from hypothesis import given, settings


def lengths(quick=60, long=5000):
    """The values of a test's `examples`."""
    return [quick, pytest.param(long, marks=[pytest.mark.slow, pytest.mark.timeout(1800)])]


LENGTHS = lengths()


def fuzz(examples, *strategies):
    """Runs the decorated check at once."""
    return lambda check: settings(max_examples=examples)(given(*strategies)(check))()
