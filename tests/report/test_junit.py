from xml.etree import ElementTree

from hangdoc.model.test_runs import Result
from hangdoc.report import junit


def test_names_and_counts_are_pytests_and_any_text_leaves_the_file_valid():
    results = [
        Result("tests/test_a.py::Case::test_b[a::b/c.py]", "passed", 0.5, ""),
        Result("tests/test_a.py::Case::test_b[a::b/c.py]", "error", 0.25, "E   \x1b[31m<&\x00\udc80"),
        Result("tests/test_a.py::test_flaky", "rerun", 0, ""),
        Result("tests/test_a.py::test_flaky", "skipped", 0, "no card"),
    ]

    suite = ElementTree.fromstring(junit.render(results, "linux")).find("testsuite")

    assert [(case.get("classname"), case.get("name"), [each.tag for each in case]) for case in suite] == [
        ("linux.tests.test_a.Case", "test_b[a::b/c.py]", ["error"]),
        ("linux.tests.test_a", "test_flaky", ["skipped"]),
    ]
    assert [suite.get(key) for key in ("tests", "errors", "failures", "skipped")] == ["2", "1", "0", "1"]
    assert suite.find("testcase/error").get("message") == "?[31m<&??"
