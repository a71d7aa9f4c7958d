"""Say in which test, fixture or other stage of a run of pytest a job is stuck."""

from itertools import pairwise

from hangdoc.diagnose.threads.job import Node
from hangdoc.diagnose.threads.labels import bare_name
from hangdoc.diagnose.verdict.evidence import Evidence
from hangdoc.diagnose.verdict.judge import Judgement
from hangdoc.model.diagnosis import Link
from hangdoc.model.test_runs import Phase, Stage

CALLERS_OF_FIXTURES = ("/_pytest/fixtures.py:call_fixture_func", "/_pytest/fixtures.py:_teardown_yield_fixture")
MOST_STARTERS = 3
PLACES: dict[Phase, str] = {
    "start": "While pytest was starting, before any test",
    "collection": "In the collection of {test}",
    "setup": "In the set-up of {test}",
    "call": "In {test}",
    "teardown": "In the teardown of {test}",
    "report": "In a hook of pytest's, after {test}",
    "finish": "While pytest was finishing, after the last test",
    "exit": "After the last test",
}


def stage_of(judgement: Judgement) -> Stage | None:
    """Return the run of pytest that the stuck thread belongs to, or else one that it waits for."""
    evidence = judgement.evidence
    pids = (*evidence.job.lineage(evidence.start.pid), *(node.pid for node in evidence.awaited_with_writers))
    processes = filter(None, map(evidence.job.processes.get, pids))
    return next((process.stage for process in processes if process.stage), None)


def describe(evidence: Evidence, stage: Stage, chain: tuple[Link, ...]) -> str:
    """Return sentences on where the run stands, and on which earlier tests started the threads that it waits for."""
    main, awaited = evidence.job.main(stage.pid), {node.thread.tid for node in evidence.awaited}
    place = PLACES[stage.phase].format(test=stage.test or "the tests")
    if main and "exiting" in main.roles:
        place = "At exit, after the last test"
    elif main and (fixture := _fixture(main)):
        place += f", in the fixture {fixture}"
    earlier = (each for each in stage.threads if each.test != stage.test)
    starters = {each.tid: each.test for each in earlier if each.tid in awaited or not each.is_given_up}
    started: dict[str, list[str]] = {}
    for link in chain:
        if link.pid == stage.pid and link.tid in starters:
            started.setdefault(starters[link.tid], []).append(link.who)
    sentences = [f"{test} started {' and '.join(threads)}." for test, threads in started.items()]
    return " ".join([f"{place}.", *sentences[:MOST_STARTERS]])


def _fixture(main: Node) -> str:
    python = [(text, frame) for text, frame in zip(main.stack.labels, main.stack.frames, strict=True) if frame.line]
    pairs = pairwise(python)
    return next((bare_name(frame) for (_, frame), (caller, _) in pairs if caller.endswith(CALLERS_OF_FIXTURES)), "")
