"""Pass each request to `submit` in the module that the argument names."""

import importlib
import sys

import pieces

submit = importlib.import_module(sys.argv[1]).submit
while True:
    submit(pieces.take())
