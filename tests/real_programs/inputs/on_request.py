"""A pytest plugin that holds a library's own tests or examples back, and lets one pass for each request."""

import sys

import pieces
import pytest

ALIASES = {"np": "numpy", "tf": "tensorflow", "torch": "torch", "nn": "torch.nn", "F": "torch.nn.functional"}
"""Examples in docstrings take these names for granted."""
taken = []


@pytest.fixture(autouse=True)
def usual_names(doctest_namespace):
    doctest_namespace.update({alias: sys.modules.get(module) for alias, module in ALIASES.items()})


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A skipped test raises at the `yield`, and so leaves its request to the next."""
    if not taken:
        taken.append(pieces.take())
    yield
    pieces.mark(taken.pop())
