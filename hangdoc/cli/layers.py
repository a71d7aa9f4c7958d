"""Options from three places: flags beat `HANGDOC_*` variables, which beat the configuration file."""

import argparse
import os
from collections.abc import Callable, Iterator
from functools import partial

from hangdoc.model.errors import HangdocError

FORMAT = 1
TRUTH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
NOT_LAYERED = ("help", "config")

Fault = Callable[[str], HangdocError]


def resolve(arguments: argparse.Namespace, path: str | None = None) -> argparse.Namespace:
    """Return a copy of the arguments, with options that no flag set filled in from the variables or the file."""
    actions = {
        action.option_strings[-1].lstrip("-"): action
        for action in arguments.parser._actions
        if action.option_strings and action.dest not in NOT_LAYERED
    }
    chosen: dict[str, object] = {}
    for name, given, fault in (*(_from_file(path, actions) if path else ()), *_from_variables(actions)):
        value = _convert(actions[name], given, fault)
        if value is not None or chosen.get(actions[name].dest) == actions[name].const:
            chosen[actions[name].dest] = value
    flags = {name: value for name, value in vars(arguments).items() if value is not None}
    return argparse.Namespace(**vars(arguments) | chosen | flags)


def _from_variables(actions: dict[str, argparse.Action]) -> Iterator[tuple[str, object, Fault]]:
    for name in actions:
        variable = "HANGDOC_" + name.upper().replace("-", "_")
        if value := os.environ.get(variable):
            yield name, value, partial(lambda variable, problem: HangdocError(f"{variable}: {problem}"), variable)


def _from_file(path: str, actions: dict[str, argparse.Action]) -> Iterator[tuple[str, object, Fault]]:
    import difflib
    from pathlib import Path

    from hangdoc.formats.yaml_file import YamlFile

    file = YamlFile(Path(path))
    if not isinstance(file.content, dict | None):
        raise file.fault((), "the configuration is a mapping from options to their values, such as `stall: 5m`")
    for key, value in (file.content or {}).items():
        name = str(key).replace("_", "-")
        if name == "format":
            if str(value) != str(FORMAT):
                raise file.fault((name,), f"this hangdoc reads format {FORMAT}, not {value}; upgrade hangdoc")
        elif name in actions:
            yield name, value, partial(file.fault, (str(key),))
        else:
            near = "".join(f"; did you mean {other}?" for other in difflib.get_close_matches(name, actions, n=1))
            raise file.fault((str(key),), f"no such option{near}")


def _convert(action: argparse.Action, given: object, fault: Fault) -> object:
    if action.nargs == 0:
        if (truth := TRUTH.get(str(given).lower())) is None:
            raise fault(f"{given!r} is neither true nor false")
        return action.const if truth else None
    repeats = isinstance(action, argparse._AppendAction)
    values = []
    for each in given if repeats and isinstance(given, list) else [given]:
        if isinstance(each, bool) or not isinstance(each, str | int | float):
            raise fault("needs " + ("text, or a list of texts" if repeats else "one value, as on the command line"))
        try:
            values.append(action.type(str(each)) if callable(action.type) else str(each))
        except (argparse.ArgumentTypeError, ValueError) as error:
            raise fault(str(error)) from None
        if action.choices and values[-1] not in action.choices:
            raise fault(f"{each!r} is none of {', '.join(action.choices)}")
    return values if repeats else values[0]
