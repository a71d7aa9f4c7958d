"""Read a frame's place in the source, and its variables by name."""

from typing import NamedTuple

from hangdoc.capture.cpython import heap_layouts as layouts
from hangdoc.capture.cpython import layouts as base
from hangdoc.capture.cpython.frames import REFERENCE_TAGS
from hangdoc.capture.cpython.heap import Heap
from hangdoc.capture.cpython.lines import line_at
from hangdoc.linux.memory import WORD, Unreadable
from hangdoc.model.snapshot import Frame


class Code(NamedTuple):
    file: str
    function: str
    variables: list[str]
    """The names of a frame's first slots. Its value stack follows them."""
    stack_size: int


class Variables:
    """The frames of one process. Each code object is read once."""

    def __init__(self, heap: Heap) -> None:
        self.heap, self._memory, self._layout = heap, heap.memory, heap.layout
        self._codes: dict[int, Code] = {}
        self._places: dict[tuple[int, int], Frame] = {}

    def place(self, address: int, offset: int) -> Frame:
        """Return the place of the instruction that lies `offset` bytes into the code object at `address`."""
        if (address, offset) not in self._places:
            code, fields = self.code(address), self.heap.offsets.code
            table = self._memory.word(address + fields.lines)
            data = self._memory.read(table + base.BYTES_DATA, self._memory.word(table + base.OBJECT_BODY))
            line = line_at(self._layout.minor, data, self._memory.int32(address + fields.first_line), offset)
            self._places[address, offset] = Frame("python", code.function, code.file, line)
        return self._places[address, offset]

    def place_of_frame(self, frame: int) -> Frame:
        return self.place_in(self._memory.read(frame, self._layout.frame_locals))

    def place_in(self, frame: bytes) -> Frame:
        """Return the place of a frame whose first bytes these are."""
        layout = self._layout
        code = _number(frame, layout.frame_code, WORD) & ~REFERENCE_TAGS
        if layout.minor >= 11:
            offset = _number(frame, base.FRAME_INSTRUCTION, WORD) - code - layout.code_instructions
        else:
            index = _number(frame, layout.frame_block_count - layouts.INSTRUCTION_BEFORE_BLOCK_COUNT, 4)
            offset = 2 * index if layout.minor == 10 else index
        return self.place(code, max(offset, 0))

    def values(self, frame: int) -> dict[str, int]:
        """Return the address of each variable that is set."""
        names = self.code(self.code_address(frame)).variables
        found = {}
        for name, slot in zip(names, self._memory.words(frame + self._layout.frame_locals, len(names)), strict=True):
            value = slot & ~REFERENCE_TAGS
            if self.heap.type_name(value) == "cell":
                value = self._memory.word(value + layouts.CELL_CONTENT)
            if value:
                found[name] = value
        return found

    def attributes(self, address: int) -> dict[str, int]:
        kind = self.heap.type_of(address)
        if not kind:
            raise Unreadable(f"no object at {address:#x}")
        return {self.heap.text(name): value for name, value in self.heap.attributes(address, kind)}

    def value(self, frame: int, path: str) -> int:
        """Return the address of a variable or of its attribute, as in `self.timeout`. It is zero if there is none."""
        name, *attributes = path.split(".")
        found = self.values(frame).get(name, 0)
        for attribute in attributes:
            found = found and self.attributes(found).get(attribute, 0)
        return found

    def code_address(self, frame: int) -> int:
        return self._memory.word(frame + self._layout.frame_code) & ~REFERENCE_TAGS

    def code(self, address: int) -> Code:
        if address not in self._codes:
            heap, word, fields = self.heap, self._memory.word, self.heap.offsets.code
            if heap.type_name(address) != "code":
                raise Unreadable("a frame without code")
            # Up to 3.10 the tuple of plain variables is followed by that of free ones, and then that of cells.
            tuples = (0,) if self._layout.minor >= 11 else (0, 2 * WORD, WORD)
            names = [
                heap.text(name) for at in tuples for name in heap.tuple_items(word(address + fields.variables + at))
            ]
            file, function = heap.text(word(address + fields.file)), heap.text(word(address + fields.name))
            self._codes[address] = Code(file, function, names, self._memory.int32(address + fields.stack_size))
        return self._codes[address]


def _number(data: bytes, offset: int, size: int) -> int:
    return int.from_bytes(data[offset : offset + size], "little", signed=True)
