"""Recognise the objects in a process's memory, and read its types, strings and containers."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass

from hangdoc.capture.cpython import heap_layouts as layouts
from hangdoc.capture.cpython import layouts as base
from hangdoc.linux.memory import USER_ADDRESSES, WORD, Memory, Unreadable, as_words

MOST_ITEMS = 200_000
LONGEST_TEXT = 4096
DEEPEST_LINEAGE = 64
REREADS = 3
# What stands in a freed object's count is zero or an address.
REFERENCE_COUNTS = range(1, 1 << 32)
# From 3.12, an extension built for an older version can take an immortal object's count past its 32 bits of ones.
OVERFLOWN_COUNTS = range(1 << 32, 1 << 33)
HEAD = struct.Struct("<QQ")
STRING_HEAD = struct.Struct("<QQQQI")
COMPACT, ASCII = 1 << 5, 1 << 6
ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}
STATIC_FLAGS_3_14 = 0xFFFF << 48  # 3.14 keeps flags above the count.


class TooLarge(Unreadable):
    """A container holds more items than a walk may visit."""


@dataclass(frozen=True, slots=True, eq=False)
class Type:
    """A type object, as far as it decides how its instances are laid out."""

    address: int
    name: str
    flags: int
    basic_size: int
    item_size: int
    dict_offset: int
    weak_list_offset: int
    members: int
    """The address of its dict, which is zero for some built-in types."""
    base: "Type | None"


class Heap:
    """The objects of one process. Types and strings are read once."""

    def __init__(self, memory: Memory, layout: base.Layout) -> None:
        self.memory, self.layout, self.offsets = memory, layout, layouts.OFFSETS[layout.minor]
        self._types: dict[int, Type | None] = {}
        self._texts: dict[int, str] = {}

    def type_of(self, address: int) -> Type | None:
        """Return the type of the living object at this address, or None if there is none."""
        head = self.memory.some(address, HEAD.size)
        if len(head) < HEAD.size:
            return None
        count, kind = HEAD.unpack(head)
        count &= ~STATIC_FLAGS_3_14
        if count in REFERENCE_COUNTS:
            return self._types.get(kind) or self.type_at(kind)
        if count in OVERFLOWN_COUNTS and self.layout.minor >= 12:
            # Two small C integers look the same, and may be followed by a stale pointer to any class.
            found = self.type_at(kind)
            return found if found and not found.flags & layouts.FLAG_HEAP_TYPE else None
        return None

    def type_name(self, address: int) -> str:
        """Return the name of the object's type, or "" if there is no living object."""
        kind = self.type_of(address)
        return kind.name if kind else ""

    def type_at(self, address: int, depth: int = 0) -> Type | None:
        """Return the type object at this address, or None if something else lies there."""
        if address % WORD or address not in USER_ADDRESSES or depth > DEEPEST_LINEAGE:
            return None
        if address not in self._types:
            try:
                self._types[address] = self._read_type(address, depth)
            except Unreadable:
                self._types[address] = None
        return self._types[address]

    def _read_type(self, address: int, depth: int) -> Type | None:
        word = self.memory.word
        metatype = word(address + base.OBJECT_TYPE)
        if not word(metatype + base.TYPE_FLAGS) & layouts.FLAG_TYPE_SUBCLASS or not self._descends_from_type(metatype):
            return None
        words = memoryview(self.memory.read(address, base.TYPE_DICT_OFFSET + WORD)).cast("q")
        if words[base.TYPE_FLAGS // WORD] & layouts.FLAG_HEAP_TYPE and not words[0]:
            return None  # A class that has been freed keeps its other fields, but what they point to is gone.
        parent = words[layouts.TYPE_BASE // WORD]
        return Type(
            address,
            name=self.memory.string(words[base.TYPE_NAME // WORD]),
            flags=words[base.TYPE_FLAGS // WORD],
            basic_size=words[layouts.TYPE_BASIC_SIZE // WORD],
            item_size=words[layouts.TYPE_ITEM_SIZE // WORD],
            dict_offset=words[base.TYPE_DICT_OFFSET // WORD],
            weak_list_offset=words[layouts.TYPE_WEAK_LIST_OFFSET // WORD],
            members=words[layouts.TYPE_DICT // WORD],
            base=self.type_at(parent, depth + 1),
        )

    def _descends_from_type(self, metatype: int) -> bool:
        """Return whether taking the type again and again ends at `type`, which is its own."""
        for _ in range(4):
            following = self.memory.word(metatype + base.OBJECT_TYPE)
            if following == metatype:
                return self.memory.string(self.memory.word(metatype + base.TYPE_NAME), 8) == "type"
            metatype = following
        return False

    def objects_among(self, words: Iterable[int]) -> list[int]:
        """Return those of these words that are the addresses of living objects."""
        return [word for word in words if word % WORD == 0 and word in USER_ADDRESSES and self.type_of(word)]

    def text(self, address: int) -> str:
        """Return the start of a string, or "" for any other object."""
        text = self._texts.get(address)
        if text is None:
            text = self._texts[address] = self.read_text(address, LONGEST_TEXT)
        return text

    def read_text(self, address: int, longest: int) -> str:
        """Return the same as `text`, without remembering it."""
        data = self.memory.some(address, 128)
        if len(data) < STRING_HEAD.size:
            return ""
        _, kind, length, _, state = STRING_HEAD.unpack_from(data)
        found, width = self._types.get(kind) or self.type_at(kind), state >> 2 & 7
        if not found or found.name != "str" or not state & COMPACT or width not in ENCODINGS:
            return ""
        start = self.layout.string_data if state & ASCII else self.offsets.wide_string_data
        end = start + min(length, longest) * width
        if end > len(data):
            data = self.memory.some(address, end)
        try:
            return data[start:end].decode(ENCODINGS[width], errors="surrogatepass")
        except UnicodeDecodeError:  # It was freed while it was read.
            return ""

    def small_integer(self, address: int) -> int | None:
        """Return the value of an int that is not negative and fits in one digit, or else None."""
        size = self.memory.word(address + base.OBJECT_BODY)
        zero, one_digit = (1, 8) if self.layout.minor >= 12 else (0, 1)
        if self.layout.minor >= 12:
            size &= ~4  # This bit marks the small ints that are never freed.
        if size == zero:
            return 0
        return self.memory.int32(address + base.INT_DIGITS) if size == one_digit else None

    def _items(self, address: int, count: int, width: int = 1) -> list[int]:
        if count > MOST_ITEMS:
            raise TooLarge(f"a container of {count} items")
        return self.memory.words(address, count * width)

    def tuple_items(self, address: int) -> list[int]:
        count = self.memory.word(address + base.OBJECT_BODY)
        return [item for item in self._items(address + self.offsets.tuple_items, count) if item]

    def list_items(self, address: int) -> list[int]:
        for _ in range(REREADS):
            count, start = self.memory.words(address + base.OBJECT_BODY, 2)
            items = self._items(start, count)
            if self.memory.word(address + layouts.LIST_ITEMS) == start:
                return [item for item in items if item]
        raise Unreadable("a list that keeps moving")

    def set_items(self, address: int) -> list[int]:
        mask, table = self.memory.words(address + layouts.SET_MASK, 2)
        entries = self._items(table, mask + 1, 2)
        if self.memory.word(address + layouts.SET_TABLE) != table:
            raise Unreadable("a set that has moved")
        deleted = (1 << 64) - 1
        return [key for key, digest in zip(entries[::2], entries[1::2], strict=True) if key and digest != deleted]

    def deque_items(self, address: int) -> list[int]:
        count, block, _, index = self.memory.words(address + base.OBJECT_BODY, 4)
        if count > MOST_ITEMS:
            raise TooLarge(f"a deque of {count} items")
        if index > layouts.DEQUE_BLOCK_LENGTH:
            raise Unreadable("a deque that starts outside its block")
        items: list[int] = []
        while len(items) < count:
            _, *slots, block = self.memory.words(block, layouts.DEQUE_BLOCK_LENGTH + 2)
            items += slots[index:]
            index = 0
        return items[:count]

    def dict_entries(self, address: int) -> list[tuple[int, int]]:
        """Return the addresses of each key and value."""
        for _ in range(REREADS):
            used, _, keys, values = self.memory.words(address + layouts.DICT_USED, 4)
            entries = self._entries(keys, values)
            if len(entries) == used and self.memory.word(address + base.DICT_KEYS) == keys:
                return entries
        raise Unreadable("a dict that keeps changing")

    def named_entries(self, address: int) -> dict[str, int]:
        """Return a dict's values by their keys, for those keys that are strings."""
        return {name: value for key, value in self.dict_entries(address) if (name := self.text(key))}

    def _entries(self, keys: int, values: int) -> list[tuple[int, int]]:
        """Read a `PyDictKeysObject`. A split table keeps its `values` apart."""
        head = self.memory.read(keys, 40)
        if self.layout.minor < 11:
            _, slots, _, _, count = as_words(head)
            start, width = keys + 40 + slots * (1 if slots <= 0xFF else 2 if slots <= 0xFFFF else 4), 3
        else:
            log2_index_bytes, only_strings, count = head[9], head[10], as_words(head)[3]
            start, width = keys + 32 + (1 << log2_index_bytes), 2 if only_strings else 3
        table = self._items(start, count, width)
        header = WORD if self.layout.minor >= 13 else 0
        found = self._items(values + header, count) if values else table[width - 1 :: width]
        return [(key, value) for key, value in zip(table[width - 2 :: width], found, strict=True) if key and value]

    def attributes(self, address: int, kind: Type) -> list[tuple[int, int]]:
        """Return the addresses of the names and values in an instance's `__dict__`, wherever that is kept."""
        word, minor = self.memory.word, self.layout.minor
        if minor < 11 or not kind.flags & base.FLAG_MANAGED_DICT:
            offset = kind.dict_offset
            if offset < 0:
                offset += -(-self.size_of(address, kind) // WORD) * WORD
            found = word(address + offset) if offset else 0
            return self.dict_entries(found) if found else []
        managed = word(address + base.MANAGED_DICT)
        if managed and managed % 2 == 0:
            return self.dict_entries(managed)
        if minor == 11:
            values = word(address + base.MANAGED_VALUES_3_11)
        elif minor == 12:
            values = managed + 1 if managed else 0
        else:
            values = address + kind.basic_size if kind.flags & base.FLAG_INLINE_VALUES else 0
        return self._entries(word(kind.address + self.layout.type_cached_keys), values) if values else []

    def size_of(self, address: int, kind: Type) -> int:
        """Return the object's size in bytes, with the items that lie inside it."""
        if not kind.item_size:
            return kind.basic_size
        (count,) = struct.unpack("<q", self.memory.read(address + base.OBJECT_BODY, WORD))
        return kind.basic_size + abs(int(count)) * kind.item_size
