"""Find the secrets that need not look random, such as weak passwords, by the name or the command beside them.

Every repetition before a secret is bounded, so that the time taken is linear in the text.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hangdoc.formats.patterns import built_in
from hangdoc.report.escapes import Span
from hangdoc.report.randomness import random_spans

SETTING = re.compile(r"true|false|none|null|enabled|disabled|default|required", re.IGNORECASE)
SHORTEST_KEY = 8

_PASSWORD = r"pass(?:word|wd|phrase)s?"
WORD = (
    rf"(?:{_PASSWORD}|secrets?|credentials?|(?<!eos.)(?<!bos.)(?<!pad.)(?<!unk.)token|authorization|cookies?"
    r"|(?:api|access|secret|private|account|auth|license|signing|encryption|master|client|storage|subscription|wandb)"
    r"[_. -]?(?:keys?(?:[_ -]?id)?|tokens)|(?<![a-z])(?:pass|pwd|pw|auth|sig|pat)|(?<=[?&])(?:key|signature)"
    r"|(?-i:[A-Z]_KEY(?==)))"
)
"""The end of a name whose value is a secret, whatever it looks like."""

_QUOTED = r"""(?:"[^"\n]{1,4096}"|'[^'\n]{1,4096}')"""
_BARE = r"""["']?(?:[^\s"'&]|&(?![\w-]{1,40}=))+"""  # In a URL, it ends where the next parameter begins.
_ONE = rf"(?P<secret>{_QUOTED}|{_BARE})"
_MANY = (
    rf"(?P<secret>{_QUOTED}(?:\s{{0,100}}{_QUOTED})*"  # pprint breaks a long string into several.
    rf"|\[(?:{_QUOTED}|[^\]\"']){{1,4096}}\]|\((?:\s{{0,100}}b?{_QUOTED},?){{1,100}}\s{{0,100}}\)"
    rf"|(?:- [^\n\r]+(?:\s{{1,100}}(?=- ))?)+|{_BARE})"
)
_NEXT_WORD = r"""(?:["'],\s{0,100}b?["']|[ \t\r]{1,100}(?:\\{1,8}\s{1,100})?)"""
"""What parts two words of a command, in a shell's line or in a list."""
_IS = (
    r"""["']?\]?(?::\s?(?:str|bytes|Optional\[str\]|Final)(?: \| None)?)?"""
    r"""(?:,?\s{1,100}["']?value["']?|,["']value["'])?"""  # As in Kubernetes' lists of variables.
    r"[ \t]{0,100}(?:=>|=(?![=>])|:(?!:))"
    # A value on the next line is quoted, a list, a block of YAML or one word. All else is code or prose.
    r"""(?:[ \t]{0,100}|(?: [|>]-?)?\s{1,100}(?=b?["'\[]|- |(?<=[ \t])(?!pass\b|return\b)[^\s:(]{1,200}(?:[\n\r]|$)))"""
    r"(?:(?:bearer|basic|token) )?(?!\s|[|>]-?\s|(?:bearer|basic|token) )"
    r"""(?!str\b|(?<== )[\w.]{1,100}[(\[]|\w{1,40}\(\s?b?["'])(?:b(?=["']))?"""  # A type or a call is no value.
)
_IN_A_TABLE = r"""["']?(?:[ \t]{0,100}(?:\.{3,100}|[|│┃║])[ \t]{0,100}|\t[ \t]{0,100}| {2,100})(?![\s.|│┃║:=])"""


class Rule(NamedTuple):
    trigger: str
    """A quick test of the text in lower case. The pattern is compiled only once some text has passed that."""
    pattern: str


_NAMED = r"pass|secret|credential|token|auth|cookie|key|pw|sig|pat"
_RULES = (
    Rule("@", r"://[^\s/:@]{0,200}:(?!\d{1,5}/)(?P<secret>[^\s@]{0,300}[^\s/]{1,300})@"),
    Rule(_NAMED, rf"(?i){WORD}{_IS}{_MANY}"),
    Rule("</", rf"(?i)<[\w:.-]{{0,60}}{WORD}>\s{{0,100}}(?P<secret>[^<\s][^<]{{0,4096}})</"),
    Rule("-", rf"(?i)(?<![\w-])--?(?:[\w.-]{{0,60}}{WORD}|key|notify)(?:{_NEXT_WORD}|=)(?!-){_ONE}"),
    Rule("pass", rf"(?i){_PASSWORD}(?:{_IN_A_TABLE}|[\"'], ?(?:type=str, )?(?:default=)?b?(?=[\"'])){_ONE}"),
    Rule(_NAMED, rf"""(?i)\(b?["'][\w.-]{{0,60}}{WORD}["'], b?(?P<secret>{_QUOTED})\)"""),  # A header or a default.
    Rule("login", r"\blogin \S{1,200}\s{1,100}password (?P<secret>\S+)"),  # .netrc
    Rule("bearer", r"[Bb]earer +(?P<secret>[\w.~+/=-]{8,})"),
    Rule("cookie", r"""(?i)cookies?["']? ?[=:] ?(?:b?["']?(?=[\w.-]{1,100}=)|\{|dict\()(?P<secret>[^\n\r})]+)"""),
    Rule("curl", rf"""\bcurl\b.{{0,200}}?(?:-u|--user){_NEXT_WORD}["']?[^\s:]{{1,200}}:(?P<secret>[^\s"']+)"""),
    Rule("curl", rf"\bcurl\b.{{0,200}}?{_NEXT_WORD}-b{_NEXT_WORD}{_ONE}"),
    Rule(
        "login|sshpass|mysql", rf"\b(?:login|sshpass|mysql\w{{0,8}})\b.{{0,200}}?{_NEXT_WORD}-p{_NEXT_WORD}?(?!-){_ONE}"
    ),
    Rule("redis-cli", rf"\bredis-cli\b.{{0,200}}?{_NEXT_WORD}-a{_NEXT_WORD}{_ONE}"),
    Rule("-stdin|-with-token", rf"\b(?:echo|printf)(?: -n| %s)? {_ONE}(?= ?\|.{{0,200}}?(?:-stdin|-with-token))"),
    Rule("auth|login", rf"(?:auth['\"]? ?[=:] ?\w{{0,40}}|Auth|login)\(\s?b?{_QUOTED}, ?b?(?P<secret>{_QUOTED})"),
)
_AFTER_A_KEY = r"(?i)(?:key|token|secret|login|session_?id)\W{1,100}?(?=(?P<secret>[\w+/-]{8,11})(?![\w+/.-]))"
"""Most keys are a dictionary's, so this value counts only if it looks random, though it is too short to do so alone."""


def named_spans(text: str) -> Iterator[Span]:
    """Yield where each secret starts and ends. They may overlap."""
    lowered = text.lower()
    if not built_in(r"[=@\s|│┃║>]|(?<!:):(?!:)|\.\.\.").search(text):  # Most names of functions and files end here.
        return
    for rule in _RULES:
        if built_in(rule.trigger).search(lowered):
            yield from (match.span("secret") for match in built_in(rule.pattern).finditer(text) if _counts(match))
    for match in built_in(_AFTER_A_KEY).finditer(text):
        if re.search(r"\d[A-Za-z]{2,}\d", match["secret"]) or any(random_spans(match["secret"], SHORTEST_KEY)):
            yield match.span("secret")


def _counts(match: re.Match[str]) -> bool:
    """Return whether a match is a secret, unlike `use_auth_token=True` or a language model's `ms per token: 31.5`."""
    value = match["secret"].strip(",;)}")
    is_count = match[0][:5].lower() == "token" and re.fullmatch(r"[\d.]{1,7}\w{0,2}", value)
    return not (is_count or SETTING.fullmatch(value))
