"""Print the path of the script that gives plain gdb `hangdoc-stacks` and `hangdoc-locks`: `source` it there."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def execute(arguments: argparse.Namespace) -> int:
    from hangdoc.capture.native.gdb import scripts

    print(scripts() / "hangdoc_gdb.py")
    return 0
