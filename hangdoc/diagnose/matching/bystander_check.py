"""Check the bystanders in a user's file, or in a library's, against their own examples."""

from msgspec.structs import replace

from hangdoc.diagnose.matching import example
from hangdoc.diagnose.matching.signature import Example
from hangdoc.diagnose.threads.catalogued import Listed
from hangdoc.diagnose.threads.job import Job
from hangdoc.formats.patterns import pattern_fault
from hangdoc.formats.yaml_file import YamlFile
from hangdoc.libraries.schema import ExampleThread, IdleState, Library, Part, Pattern, Sample

USERS_MAIN = ExampleThread(frames=("./train.py:<module>",))


class BystanderFile(Part, frozen=True):
    """The part of a library's file that a user can write, in format 1."""

    format: int
    library: Pattern
    bystanders: tuple[IdleState, ...]


def check(file: YamlFile, shape: type[BystanderFile] | type[Library] = BystanderFile) -> list[Listed]:
    """Return the file's entries, once each covers its example and not its counter-example.

    Raises HangdocError with the path, the line and the field at fault.
    """
    content: BystanderFile | Library = file.convert(shape)
    entries: list[Listed] = []
    if shape is BystanderFile and not content.bystanders:
        raise file.fault(("bystanders",), "is empty")
    for index, state in enumerate(content.bystanders):
        entry, field = Listed(content.library, state, True), ("bystanders", index)
        if not (state.at or state.frames or state.started_in or state.name or state.program):
            raise file.fault(field, "an entry needs one of `at`, `frames`, `started_in`, `name` and `program`")
        if any(state.id == other.state.id for other in entries):
            raise file.fault((*field, "id"), f"the id {state.id} is taken")
        for part, pattern in (*state.frame_patterns(), ("name", state.name), ("program", state.program)):
            if pattern and (problem := pattern_fault(pattern)):
                raise file.fault((*field, part), problem)
        if not _covers(entry, state.example):
            problem = (
                f"the entry does not cover its own example, which must be in {content.library} and not in `./` code"
            )
            raise file.fault((*field, "example"), problem)
        if _covers(entry, state.counter_example):
            raise file.fault((*field, "counter_example"), "the entry covers its counter-example too")
        entries.append(entry)
    return entries


def _covers(entry: Listed, sample: Sample) -> bool:
    snapshot = example.snapshot(Example((USERS_MAIN, replace(sample, process=0, vanished=False))))
    (process,) = snapshot.processes
    process = replace(process, threads=(process.threads[0], replace(process.threads[1], name=sample.name)))
    if sample.program:
        process = replace(process, name=sample.program, python=None)
    return Job(replace(snapshot, processes=(process,)), [entry]).nodes[1].listed is not None
