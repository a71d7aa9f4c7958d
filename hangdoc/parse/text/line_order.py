"""Tells a log that was saved newest line first, as Colab, cloud consoles and `journalctl -r` show it."""

import itertools
import re

_MONTHS = b"JanFebMarAprMayJunJulAugSepOctNovDec"
_CLOCK = rb"(\d\d?):(\d\d):(\d\d)"
_ISO = re.compile(rb"(\d{4})-(\d\d)-(\d\d)[T ]" + _CLOCK + rb"(?:[.,](\d{1,9}))?")
_ABSL = re.compile(rb"[IWEF](\d{4}) " + _CLOCK + rb"\.(\d{1,12})(?:\.(\d{6}))?")
_DMESG = re.compile(rb"^\[ *(\d{1,9})\.(\d{6})\]", re.MULTILINE)
_SPELT = re.compile(rb"([A-Z][a-z]{2}) +(\d\d?),? (?:(\d{4}), )?" + _CLOCK + rb"(?:\W{1,3}([AP])M)?")
_HEADER_FIRST = re.compile(rb"Traceback \(most recent call last\):\s*\n[^\n]{0,100}File \"")
_HEADER_LAST = re.compile(rb"File \"[^\n]{0,400}\n[^\n]{0,100}Traceback \(most recent call last\)")


def newest_first(head: bytes) -> bool:
    """Whether the clocks and tracebacks in a log's first block mostly run backwards."""
    forwards, backwards = len(_HEADER_FIRST.findall(head)), len(_HEADER_LAST.findall(head))
    clocks = [[tuple(int(part or 0) for part in found) for found in c.findall(head)] for c in (_ISO, _ABSL, _DMESG)]
    clocks.append([_spelt_time(*found) for found in _SPELT.findall(head)])
    for times in clocks:
        for earlier, later in itertools.pairwise(times):
            forwards += earlier < later
            backwards += earlier > later
    return backwards > 2 * forwards


def _spelt_time(
    month: bytes, day: bytes, year: bytes, hour: bytes, minute: bytes, second: bytes, half: bytes
) -> tuple[int, ...]:
    hours = int(hour) % 12 if half else int(hour)
    if half == b"P":
        hours += 12
    return int(year or 0), _MONTHS.find(month), int(day), hours, int(minute), int(second)
