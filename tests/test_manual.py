"""The manual's links lead somewhere, its commands are valid, and its tutorial prints what it shows."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hangdoc.cli.main import build_parser
from tests.support.jobs import ROOT, until

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
VARIES = re.compile(r"\d{8}-\d{6}-\d+|(?<=pid )\d+|\d+(?= s\b)")
"""The time and the PID in a report's folder, any other PID, and seconds."""
DONE = "-- the command is done --"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def comparable(text):
    """Return a text without what differs from run to run, which also moves its line breaks."""
    return VARIES.sub("N", " ".join(text.split()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_link_is_broken(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))

    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


def test_every_call_of_hangdoc_is_valid():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    calls = [shlex.split(line.replace("PID", "7492"), comments=True) for line in lines]
    calls = [words[words.index("hangdoc") + 1 :] for words in calls if "hangdoc" in words[:-1]]

    assert len([build_parser().parse_args(words) for words in calls]) > 20


def test_the_tutorial_prints_what_it_shows(jobs):
    """Its commands go to one shell. In what it shows, `…` stands for any text."""
    session = "".join(blocks(ROOT / "docs/tutorial.md", "console"))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE)
    shutil.copytree(ROOT / "examples/tutorial", jobs.folder / "examples/tutorial")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    shell = jobs.start("bash", stdin=subprocess.PIPE, text=True, env=os.environ | {"PATH": path})

    assert len(steps) == session.count("\n$ ") + 1
    for command, shown in steps:
        start = len(shell.output)
        print(f"{command}\nlast=$?; echo {DONE}; (exit $last)", file=shell.stdin, flush=True)
        until(lambda start=start: DONE in shell.output[start:], command)
        if command.endswith("&"):
            shell.says(shown.splitlines()[-1])
        printed = shell.output[start:].replace(DONE, "")
        pattern = ".*".join(re.escape(part.strip()) for part in comparable(shown).split("…"))
        assert re.fullmatch(pattern, comparable(printed)), f"$ {command}\n{printed}"
