import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from hangdoc import api
from hangdoc.model.snapshot import Snapshot
from hangdoc.report import gfm, memory, stacks, summary
from hangdoc.report.schema import schema
from tests.report import incidents
from tests.support.jobs import ROOT

FORMATS = ("text", "brief", "json", "markdown", "html")


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs/report.schema.json").read_text())
    assert published == json.loads(json.dumps(schema())), (
        "run: python -m hangdoc.report.schema > docs/report.schema.json"
    )


def test_format_1_still_opens_fits_the_schema_and_gives_its_diagnosis():
    jsonschema.validate(json.loads((incidents.SAVED / "report.json").read_text()), schema())
    saved, again = api.load(incidents.SAVED), api.analyze(incidents.SAVED)
    for diagnosis in (saved.diagnosis, again.diagnosis):
        assert (diagnosis.verdict, diagnosis.findings[0].family) == ("deadlocked", "lock-cycle")
    assert again.diagnosis.fingerprint == saved.diagnosis.fingerprint
    assert all("save_checkpoint" in api.render(saved, format) for format in FORMATS)


def test_the_schema_rejects_what_breaks_the_contract():
    report = json.loads(api.render(incidents.out_of_memory(), "json"))
    jsonschema.validate(report, schema())
    for change in ({"verdict": "fine"}, {"format": 2}, {"oom": [{"cause": "exhausted"}]}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(report | change, schema())


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_every_format_shows_the_memory_sections(format):
    incident = incidents.out_of_memory()
    ((title, lines),) = memory.sections(incident.snapshot)
    assert all(line in api.render(incident, format) for line in (title, *lines))


def test_the_terminal_never_quotes_the_log():
    incident = incidents.out_of_memory()
    snapshot = replace(
        incident.snapshot, log_tail=("QUOTED",), oom=(replace(incident.snapshot.oom[0], message="QUOTED"),)
    )
    assert "QUOTED" not in api.render(replace(incident, snapshot=snapshot), "text")


def test_a_job_over_machines_says_where_each_rank_is():
    assert "rank 2: pid 22 on elm, 7 in its container" in api.render(incidents.ranks(), "text")
    assert "rank 2: pid 22 on host2, 7 in its container" in api.render(incidents.ranks(), "markdown")


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_snapshot_and_a_name_that_is_not_utf8_render(format):
    assert "unknown" in api.render(api.Incident(Snapshot(), api.diagnose(Snapshot())), format).lower()
    assert api.render(incidents.ring(command=("python", "\udcff.py")), format).encode()


def test_markdown_fits_whatever_is_large():
    incident = incidents.ring()
    huge = "\N{PILE OF POO}` " * 2000
    diagnosis = replace(incident.diagnosis, ring=(huge,) * 50, notes=(huge,) * 50)
    text = api.render(api.Incident(replace(incident.snapshot, log_tail=(huge,) * 40), diagnosis))
    assert len(text.encode()) <= 65_536
    assert "Left out to fit an issue" in text
    assert incident.diagnosis.fingerprint in text


@settings(derandomize=True, max_examples=500, deadline=None)
@given(
    st.lists(st.sampled_from([*"`\\@#<>[]()*_!&:;.,\"' \n\t~|$", "``", "a", "1", "www.", "GH-1", "http://"])).map(
        "".join
    )
)
def test_prose_is_only_text_and_code(text):
    (inline,) = MarkdownIt().parseInline(f"x {gfm.prose(text)}")
    assert {token.type for token in inline.children} <= {"text", "code_inline"}
    outside = "".join(token.content for token in inline.children if token.type == "text")
    assert not set(outside) & set("@#<[`*_&\\$|~")


def test_a_full_stop_after_code_stays_text():
    assert gfm.prose("Counted by `step`.") == "Counted by `step`."


@pytest.mark.parametrize(
    ("function", "short"),
    [
        ("Eigen::Pool<tsl::Env, std::pair<int, int> >::Loop(int) const", "Eigen::Pool<…>::Loop"),
        ("void a::(anonymous namespace)::F<void (*)(int)>(int)", "a::F<…>"),
        ("a::Log::operator<<(int)", "a::Log::operator<<"),
        ("a::B::operator()(int)", "a::B::operator()"),
        ("<signal handler called>", "<signal handler called>"),
    ],
)
def test_templates_are_shortened(function, short):
    assert stacks.shorten(function) == short


def test_the_search_goes_to_the_librarys_tracker_without_the_users_names():
    address = summary.search_link(incidents.ranks().diagnosis)
    assert address.startswith("https://github.com/pytorch/pytorch/issues?q=")
    assert "all_reduce" in address
    assert "my_secret_model" not in summary.search_link(incidents.ring(function="my_secret_model").diagnosis)
