"""Take tokens, keys and passwords out of an incident, before anything is printed or saved."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from urllib.parse import quote, unquote

from msgspec import Struct
from msgspec.structs import replace

from hangdoc.model.diagnosis import Incident
from hangdoc.report.escapes import Span, spans_behind_escapes
from hangdoc.report.named_secrets import SETTING, WORD, named_spans
from hangdoc.report.randomness import random_spans
from hangdoc.report.rewrite import T, rewrite

MASK = "[redacted]"
SHORTEST = 6
"""A shorter value is removed beside its name, but not searched for elsewhere."""
SHORTEST_STUMP = 8

_OPTION = re.compile(rf"--?(?:[\w.-]*{WORD}|key|notify)", re.IGNORECASE)
_VARIABLE = re.compile(
    r"PASS(?:WORD|WD|PHRASE)|SECRET|CREDENTIAL|WEBHOOK|HANGDOC_NOTIFY|CONNECTION_?STRING"
    r"|(?:TOKEN|KEY|COOKIE|(?<![A-Z])(?:PASS|AUTH|PAT|DSN|JWT|SAS|PW)|(?<=_)PWD)(?![A-Z])",
    re.IGNORECASE,
)
_ABOUT_A_SECRET = re.compile(r"(?:FILE|PATH|DIR|SOCK|CREDENTIALS|TYPE|NAME|HOST|PORT)$", re.IGNORECASE)


def secret_values(variables: Iterable[tuple[str, str]]) -> set[str]:
    """Return the values of secret-looking variables, and the secrets inside any other."""
    found: set[str] = set()
    for name, value in variables:
        names_a_place = _ABOUT_A_SECRET.search(name) and (value.startswith("/") or len(value) < 16)
        if _VARIABLE.search(name) and not names_a_place:
            found.update((value, *value.splitlines()))
        found.update(_secrets_in(value))
    return found


def redact(incident: Incident, variables: Iterable[tuple[str, str]] = ()) -> Incident:
    """Return an incident without secrets. One that `variables` or a command shows is removed wherever it appears."""
    return redact_record(replace(incident, redacted=True), variables)


def redact_record(record: T, variables: Iterable[tuple[str, str]] = ()) -> T:
    secrets = secret_values(variables)
    record = _mask_places(record, secrets)
    return Scrubber(secrets).apply(record)


class RunningRedaction:
    """Redacts one record after another as `redact` does an incident, and remembers the secrets that it has met."""

    def __init__(self) -> None:
        self._variables: set[tuple[str, str]] = set()
        self._secrets: set[str] = set()
        self._scrubber, self._scrubs = Scrubber(), 0

    def apply(self, record: T, variables: Iterable[tuple[str, str]]) -> T:
        new = set(variables) - self._variables
        self._variables |= new
        self._secrets |= secret_values(new)
        record = _mask_places(record, self._secrets)
        if len(self._secrets) != self._scrubs:
            self._scrubber, self._scrubs = Scrubber(self._secrets), len(self._secrets)
        return self._scrubber.apply(record)


def _mask_places(record: T, secrets: set[str]) -> T:
    """Mask the secrets that are known by where they stand: in a command, a variable or a log's last lines.

    Those of the commands are added to `secrets`.
    """
    changed: dict[str, object] = {}
    for name in record.__struct_fields__:
        value = getattr(record, name)
        if name == "command":
            changed[name] = _masked_command(value, secrets)
        elif name == "variables":
            changed[name] = tuple((key, MASK if _is_listed(text, secrets) else text) for key, text in value)
        elif name in ("log_tail", "tail", "lines") and value and isinstance(value[0], str):
            changed[name] = _masked_lines(value)
        elif name in ("processes", "leftovers", "excerpts", "incidents") and value and isinstance(value[0], Struct):
            changed[name] = tuple(_mask_places(each, secrets) for each in value)
        elif isinstance(value, Struct):
            changed[name] = _mask_places(value, secrets)
    return replace(record, **changed)


def _masked_lines(lines: tuple[str, ...]) -> tuple[str, ...]:
    """Mask the secrets whose name stands on an earlier line."""
    text = "\n".join(lines)
    return tuple(_masked(text, spans_behind_escapes(text, named_spans)).split("\n"))


def _is_listed(value: str, secrets: set[str]) -> bool:
    return value in secrets and not SETTING.fullmatch(value)


def _masked_command(command: tuple[str, ...], secrets: set[str]) -> tuple[str, ...]:
    words = list(command)
    for index, (option, value) in enumerate(pairwise(command), start=1):
        if _OPTION.fullmatch(option) and not value.startswith("--"):
            secrets.add(value)
            words[index] = MASK
    # A login command's secret is known only by the words before it.
    secrets.update(found for found in _secrets_in(" ".join(command)) if any(word.endswith(found) for word in command))
    for index, word in enumerate(words):
        # An argument ends where it ends, spaces and quotes or not.
        option, _, value = word.partition("=")
        if value and _OPTION.fullmatch(option):
            secrets.add(value)
            words[index] = f"{option}={MASK}"
        secrets.update(_secrets_in(word))
    return tuple(words)


class Scrubber:
    """Masks the given secrets, those that a name gives away, and whatever looks random."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        forms = {form for secret in secrets for form in _spellings(secret.strip())}
        wanted = (form for form in forms if len(form) >= SHORTEST and form not in MASK and not SETTING.fullmatch(form))
        self._secrets = sorted(wanted, key=lambda form: (-len(form), form))
        self._names: set[str] = set()

    def __call__(self, text: str) -> str:
        return self._without_random(self._without_known(text))

    def apply(self, record: T) -> T:
        """Scrub every text of a record. Its files, functions, ops and hosts may look random, wherever they appear."""

        def note_name(text: str) -> str:
            self._names.add(text := self._without_known(text))
            return text

        return rewrite(rewrite(record, self._without_known, note_name), self._without_random, str)

    def _without_random(self, text: str) -> str:
        spans = spans_behind_escapes(text, random_spans)
        return _masked(text, (span for span in spans if not any(text[slice(*span)] in name for name in self._names)))

    def _without_known(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        for secret in self._secrets:
            # Thread names and long log lines are cut, at times in the middle of a secret.
            start = text.find(secret[:SHORTEST_STUMP], max(0, len(text) - len(secret)))
            if start >= 0 and secret.startswith(text[start:]):
                text = text[:start] + MASK
        return _masked(text, spans_behind_escapes(text, named_spans))


def _spellings(secret: str) -> tuple[str, ...]:
    raw = secret.encode(errors="surrogateescape")  # A log shows each byte that is not UTF-8 as U+FFFD.
    return secret, raw.decode(errors="replace"), quote(raw, safe=""), unquote(secret), repr(secret)[1:-1]


def _secrets_in(text: str) -> Iterator[str]:
    return (text[start:end].strip("'\"") for start, end in spans_behind_escapes(text, named_spans))


def _masked(text: str, spans: Iterable[Span]) -> str:
    """Return the text with these places masked, and as many lines as it had."""
    parts: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not parts:
            parts += [text[position:start], MASK]
        parts += [f"\n{MASK}"] * text.count("\n", max(start, position), end)
        position = max(position, end)
    return "".join([*parts, text[position:]])
