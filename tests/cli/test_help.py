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


def test_the_signature_that_an_example_names_exists(capsys):
    with pytest.raises(SystemExit):
        main(["signatures", "--help"])
    [name] = re.findall(r"hangdoc signatures show (\S+)", capsys.readouterr().out)

    assert main(["signatures", "show", name]) == 0
