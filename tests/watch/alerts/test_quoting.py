"""What the real sender and Apprise would post to each service. The posting itself is replaced, so nothing leaves."""

import html
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from hangdoc.report.message import message
from tests.report import incidents

CODE = "__init__[*args]<T>&"
HOSTILE = "<!channel> @everyone <@U123> <users/all> [a](https://evil.example) `x`@here a`@all www.evil.example *b*"
URLS = {
    "slack": "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
    "discord": f"discord://{'1' * 24}/{'t' * 64}",
    "discord's embeds": f"discord://{'1' * 24}/{'t' * 64}?thread=7&ping=<@42>",
    "google": "gchat://workspace/key/token",
    "mattermost": "mmost://127.0.0.1/token",
    "telegram": "tgram://123456789:abcdefg_hijklmnop/100",
    "teams": "workflow://127.0.0.1/workflow/signature",
}
SENDER = """
import json, socket, sys, requests
def refuse(*_, **__):
    raise AssertionError("nothing may leave")
def keep(self, request, **_):
    print(json.dumps(json.loads(request.body)), file=sys.stderr)
    answer = requests.Response()
    answer.status_code, answer._content, answer.request = 200, b"ok", request
    return answer
socket.getaddrinfo = socket.socket.connect = refuse
requests.Session.send = keep
from hangdoc.watch.alerts.sender import main
main()
"""


def posted(service):
    ring = incidents.ring(function=CODE).snapshot.processes[0]
    incident = incidents.diagnosed(replace(ring, threads=(ring.threads[0], replace(ring.threads[1], name="saver"))))
    request = {"urls": [URLS[service]], **message(incident, Path("/srv/a_b"), HOSTILE)._asdict()}
    done = subprocess.run([sys.executable, "-c", SENDER], input=json.dumps(request), capture_output=True, text=True)
    return json.loads(done.stderr.splitlines()[0])


def assert_is_quoted(code, rest):
    assert CODE in code
    assert {"<!channel>", "@everyone", "/srv/a_b/report.md"} <= set(code)
    assert not re.search(r"[@<>\[*_`]", rest)
    assert not re.search(r"://|www\.", rest + "".join(code))


@pytest.mark.parametrize("service", ["slack", "google"])
def test_slack_and_google_chat_get_backticks_and_entities(service):
    payload = posted(service)
    text = payload["attachments"][0]["text"] if service == "slack" else payload["text"]
    pieces = re.sub(r"^\*hangdoc: .*", "", text).split("`")

    assert "<" not in text
    assert_is_quoted(list(map(html.unescape, pieces[1::2])), "".join(pieces[::2]))


@pytest.mark.parametrize("service", ["discord", "mattermost"])
def test_those_that_read_markdown_get_code_spans(service):
    payload = posted(service)
    tokens = [
        child
        for block in MarkdownIt().parse(payload.get("content") or payload["text"])
        for child in block.children or ()
    ]

    assert {token.type for token in tokens} == {"text", "code_inline", "softbreak"}
    assert_is_quoted(
        [token.content for token in tokens if token.type == "code_inline"],
        "".join(token.content for token in tokens if token.type == "text"),
    )


def test_discords_embeds_mention_only_whom_the_url_names():
    payload = posted("discord's embeds")

    assert re.findall(r"@\w+", payload["content"]) == ["@42"]
    assert f"`{CODE}`" in payload["embeds"][0]["description"]


def test_telegram_gets_code_spans_with_its_own_escapes():
    payload = posted("telegram")
    pieces = payload["text"].split("`")

    assert payload["parse_mode"].upper().startswith("MARKDOWN")
    assert_is_quoted(pieces[1::2], "".join(pieces[::2]).partition("\n")[2])


def test_teams_gets_escapes():
    text = posted("teams")["attachments"][0]["content"]["body"][-1]["text"]
    tokens = [child for block in MarkdownIt().parse(text) for child in block.children or ()]

    assert {token.type for token in tokens} == {"text", "softbreak"}
    assert CODE in "".join(token.content for token in tokens)
