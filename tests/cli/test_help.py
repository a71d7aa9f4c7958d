"""Each command's `--help` ends with examples, and the command takes them."""

import re
import shlex

import pytest

from hangdoc.cli.main import COMMANDS, build_parser, main


@pytest.mark.parametrize("command", COMMANDS)
def test_every_example_is_a_valid_call(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    _, examples = capsys.readouterr().out.split("\nexamples:\n")
    calls = re.findall(r"^  (?! ).*?hangdoc ([^)\n]*)", examples, re.MULTILINE)

    assert len(calls) == len(examples.splitlines()) / 2 > 0
    assert {build_parser().parse_args(shlex.split(call)).subcommand for call in calls} == {command}


@pytest.mark.parametrize("columns", [60, 110])
def test_the_help_is_as_wide_as_the_terminal(columns, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    with pytest.raises(SystemExit):
        main(["run", "--help"])
    options, _ = capsys.readouterr().out.split("\nexamples:\n")

    assert columns - 15 < max(map(len, options.splitlines())) <= columns


def test_the_signature_that_an_example_names_exists(capsys):
    with pytest.raises(SystemExit):
        main(["signatures", "--help"])
    [name] = re.findall(r"hangdoc signatures show (\S+)", capsys.readouterr().out)

    assert main(["signatures", "show", name]) == 0
