"""A job's memory and files may hold anything. Reading them may fail with Unreadable, and in no other way."""

import os
import random
import sys
from contextlib import suppress

import pytest

from hangdoc.capture import process
from hangdoc.capture.cpython import stacks
from hangdoc.capture.native import symbols
from hangdoc.linux import elf, procfs
from hangdoc.linux.memory import WORD, Memory, Unreadable
from tests.capture.looks import look, ready
from tests.support.jobs import PROGRAMS
from tests.support.pythons import VERSIONS, python


def spoiled(data, address, chance, rate):
    """Sometimes with a word replaced: by noise, an extreme, or a pointer to itself, which makes a list a ring."""
    if len(data) == 0 or chance.random() > rate:
        return data
    at = chance.randrange(0, min(len(data), 256), WORD)
    word = chance.choice([0, 1, 2**31, 2**63, 2**64 - 1, address, address - WORD, chance.getrandbits(64)])
    return (data[:at] + (word % 2**64).to_bytes(WORD, "little") + data[at + WORD :])[: len(data)]


def unreliable(chance, rate):
    class Unreliable(Memory):
        def some(self, address, size):
            return spoiled(super().some(address, size), address, chance, rate)

    return Unreliable


@pytest.mark.parametrize("version", VERSIONS)
def test_a_look_survives_corrupt_memory(jobs, monkeypatch, version):
    pid = ready(jobs.start(python(version), PROGRAMS / "capture/python_locks.py"))
    sound = look(pid)
    monkeypatch.setattr(stacks, "python_stacks", lambda pid, moving: sound.dump.stacks)
    results = set()
    for seed in range(12):
        monkeypatch.setattr(process, "Memory", unreliable(random.Random(seed), (0.003, 0.03, 0.3)[seed % 3]))
        results.add(look(pid).process)
    assert results - {sound.process}


def test_unwind_tables_survive_corrupt_memory():
    space = procfs.AddressSpace(os.getpid())
    code = next(m for m in space.mappings if "x" in m.permissions and "libc." in m.path)
    outcomes = set()
    for seed in range(300):
        with unreliable(random.Random(seed), 0.3)(os.getpid()) as memory:
            try:
                elf.Image(memory, space.header_of(code).start).unwind_records({code.start + 0x8000})
                outcomes.add("read")
            except Unreadable:
                outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_symbols_survive_a_corrupt_file():
    with open(os.path.realpath(sys.executable), "rb") as file:
        image = file.read()
    for seed in range(200):
        chance = random.Random(seed)

        def read(offset, size, chance=chance):
            return spoiled(image[offset : offset + size], offset, chance, 0.7)

        with suppress(Unreadable):
            assert set(symbols._search(read, [0x1060, 0x1150])) <= {0x1060, 0x1150}
