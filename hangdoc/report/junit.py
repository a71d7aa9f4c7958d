"""The results of a run of pytest that was ended, as the JUnit file that it would have written and in a few lines."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from hangdoc.model.test_runs import Result
from hangdoc.report.summary import clip, plain

NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped"}
MOST_NAMED, LONGEST_LINE = 10, 200


def render(results: Sequence[Result], prefix: str) -> bytes:
    counts = Counter(ELEMENTS.get(each.outcome) for each in results)
    cases: dict[str, ElementTree.Element] = {}
    suite = ElementTree.SubElement(root := ElementTree.Element("testsuites"), "testsuite", name="pytest")
    # A test that fails in its teardown has two results.
    for result in (each for each in results if each.outcome in ("passed", *ELEMENTS)):
        if result.test not in cases:
            *outer, name = _names(NOT_IN_XML.sub("?", result.test))
            classname, time = ".".join(filter(None, (prefix, *outer))), f"{result.seconds:.3f}"
            cases[result.test] = ElementTree.SubElement(suite, "testcase", classname=classname, name=name, time=time)
        if element := ELEMENTS.get(result.outcome):
            text = NOT_IN_XML.sub("?", result.text)
            ElementTree.SubElement(cases[result.test], element, message=_message(text)).text = text
    suite.attrib |= {
        "errors": str(counts["error"]),
        "failures": str(counts["failure"]),
        "skipped": str(counts["skipped"]),
        "tests": str(len(cases)),
        "time": f"{sum(each.seconds for each in results):.3f}",
    }
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def summary(results: Sequence[Result]) -> list[str]:
    """Return the lines that stand for pytest's own summary."""
    counts = ", ".join(f"{count} {outcome}" for outcome, count in Counter(each.outcome for each in results).items())
    failed = [each for each in results if each.outcome in ("failed", "error")]
    lines = [f"Tests so far: {counts}."]
    for each in failed[-MOST_NAMED:]:
        first_line = _message(each.text).partition("\n")[0]
        lines.append("  " + clip(plain(f"{each.outcome.upper()} {each.test} - {first_line}"), LONGEST_LINE))
    return lines


def _names(test: str) -> list[str]:
    """Split an id as pytest does: `tests/test_a.py::Case::test_b[1]` gives `tests.test_a`, `Case` and `test_b[1]`."""
    address, bracket, parameters = test.partition("[")
    path, *names = address.split("::")
    names.insert(0, path.removesuffix(".py").replace("/", "."))
    return [*names[:-1], names[-1] + bracket + parameters]


def _message(text: str) -> str:
    """pytest marks the lines of an exception with `E`."""
    return "\n".join(line[1:].strip() for line in text.splitlines() if line.startswith("E ")) or text
