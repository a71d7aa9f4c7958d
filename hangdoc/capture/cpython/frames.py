"""Walk a thread's interpreter frames, and read the `with` statements that each is inside."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from hangdoc.capture.cpython import layouts
from hangdoc.capture.cpython.heap import Heap
from hangdoc.capture.cpython.heap_layouts import METHOD_SELF
from hangdoc.capture.cpython.objects import Objects
from hangdoc.capture.pthreads import DESCRIPTOR_SIZE
from hangdoc.linux.memory import WORD, Memory, Unreadable

DEEPEST_STACK = 20_000
DEEPEST_VALUE_STACK = 256
THREAD_LOCALS = 1024
FIRST_SHIM_OWNER = 3  # FRAME_OWNED_BY_CSTACK on 3.12 and 3.13, FRAME_OWNED_BY_INTERPRETER on 3.14
REFERENCE_TAGS = 3  # 3.14 tags the low bits of the references that a frame holds
INTEGER_TAG = 3  # Py_INT_TAG
CALL_SLOTS = 8
LOOP_STATE = ("iterator", "generator", "enumerate", "zip")
"""Endings of the names of the types that a `for` loop keeps on the value stack, below any call."""
CALLABLES = ("builtin_function_or_method", "method_descriptor", "method", "function")


def thread_state(objects: Objects, ident: int) -> int:
    """Return the address of the PyThreadState of the thread with this `pthread_t`.

    CPython keeps it under a pthread key, whose value glibc stores in the thread's descriptor. From 3.15 on it is a
    thread-local variable, and those of a program and of its first libraries lie just beside the descriptor.
    """
    beside = THREAD_LOCALS if objects.layout.minor >= 15 else 0
    for pointer in objects.memory.pointers(ident - beside, DESCRIPTOR_SIZE + 2 * beside):
        if abs(pointer - ident) < DESCRIPTOR_SIZE:
            continue
        with suppress(Unreadable):
            if objects.memory.word(pointer + objects.layout.state_thread_id) == ident:
                objects.memory.word(objects.memory.word(pointer + layouts.STATE_INTERPRETER))
                return pointer
    raise Unreadable(f"no thread state for {ident:#x}")


def innermost(memory: Memory, layout: layouts.Layout, state: int) -> int:
    """Return the address of a thread's innermost frame, or 0 if it has none."""
    frame = memory.word(state + layout.state_frame)
    return frame if layout.cframe_frame is None else memory.word(frame + layout.cframe_frame)


def frames(objects: Objects, state: int) -> list[int]:
    """Return the addresses of a thread's frames, innermost first, as py-spy lists them."""
    memory, layout = objects.memory, objects.layout
    frame = innermost(memory, layout, state)
    found: list[int] = []
    for _ in range(DEEPEST_STACK):
        if not frame:
            return found
        if not is_shim(objects, frame):
            found.append(frame)
        frame = memory.word(frame + layout.frame_back)
    raise Unreadable("frames without end")


def is_shim(objects: Objects, frame: int) -> bool:
    """Whether this is the frame with no code that, from 3.12 on, each call of the evaluator begins with."""
    layout = objects.layout
    return layout.minor >= 12 and objects.memory.read(frame + layout.frame_owner, 1)[0] >= FIRST_SHIM_OWNER


def loop_index(slot: int) -> int | None:
    """Return the index that a slot of the value stack holds, if it holds one.

    From 3.15 on, a loop over a list or a tuple makes no iterator. It keeps the sequence, and above it the next index.
    """
    return slot >> 2 if slot & REFERENCE_TAGS == INTEGER_TAG else None


def first_argument(objects: Objects, frame: int) -> int:
    return objects.memory.word(frame + objects.layout.frame_locals) & ~REFERENCE_TAGS


def variable_count(heap: Heap, frame: int) -> int:
    """Return how many of a frame's slots are variables. Its value stack follows them."""
    memory, layout = heap.memory, heap.layout
    if layout.minor < 11:
        return (memory.word(frame + layouts.FRAME_VALUE_STACK) - frame - layout.frame_locals) // WORD
    return memory.int32((memory.word(frame + layout.frame_code) & ~REFERENCE_TAGS) + layout.code_local_count)


def stack_size(objects: Objects, frame: int) -> int:
    """Return how many slots a frame's value stack has."""
    code = objects.memory.word(frame + objects.layout.frame_code) & ~REFERENCE_TAGS
    return objects.memory.int32(code + objects.heap.offsets.code.stack_size)


def entered(objects: Objects, frame: int) -> list[int | None]:
    """Return the object of each `with` item that the frame is inside, outermost first; None if not written in C."""
    start, depth = _value_stack(objects, frame)
    return list(_exits(objects, objects.memory.words(start, depth)))


def entered_in_python(objects: Objects, frame: int) -> Iterator[tuple[int, int]]:
    """Yield the object and the `__exit__` of each `with` item that the frame is inside, if written in Python."""
    heap, word = objects.heap, objects.memory.word
    start, depth = _value_stack(objects, frame)
    for slot, following in pairwise([*(each & ~REFERENCE_TAGS for each in objects.memory.words(start, depth)), 0]):
        function, owner = slot, following  # 3.14 pushes the method unbound, then its object.
        if objects.type_name(slot) == "method":
            function, owner = word(slot + layouts.OBJECT_BODY), word(slot + METHOD_SELF)
        if objects.type_name(function) == "function":
            code = word(function + heap.offsets.function.code)
            if heap.text(word(code + heap.offsets.code.name)) == "__exit__":
                yield owner, function


def names_in_frame(objects: Objects, frame: int) -> set[str]:
    """Return the attributes and globals that a frame's code names."""
    return names_in_code(objects.heap, objects.memory.word(frame + objects.layout.frame_code) & ~REFERENCE_TAGS)


def names_in_function(objects: Objects, function: int) -> set[str]:
    return names_in_code(objects.heap, objects.memory.word(function + objects.heap.offsets.function.code))


def names_in_code(heap: Heap, code: int) -> set[str]:
    return set(map(heap.text, heap.tuple_items(heap.memory.word(code + heap.offsets.code.names))))


def is_entering(objects: Objects, frame: int, lock: int) -> bool:
    """Whether a frame that is blocked on this lock is at the head of a `with`, rather than in a call of `acquire`."""
    if objects.layout.before_with is not None:
        return _is_before_with(objects, frame)
    # A `with` pushes `__exit__` before it calls `__enter__`. Slots above the first callable may be dead.
    start, depth = _value_stack(objects, frame)
    return next(_exits(objects, objects.memory.words(start + depth * WORD, 4)), None) == lock


def _is_before_with(objects: Objects, frame: int) -> bool:
    memory, opcode = objects.memory, objects.layout.before_with
    return opcode is not None and memory.read(memory.word(frame + layouts.FRAME_INSTRUCTION), 1)[0] == opcode


def being_called(objects: Objects, frame: int) -> int:
    """Return the object whose method, written in C, a thread's innermost frame is calling; or else zero."""
    memory = objects.memory
    start, depth = _value_stack(objects, frame)
    for lower, upper in pairwise(memory.words(start + depth * WORD, CALL_SLOTS)):
        slot, following = lower & ~REFERENCE_TAGS, upper & ~REFERENCE_TAGS
        kind = objects.type_name(slot)
        if kind == "builtin_function_or_method":
            return memory.word(slot + layouts.FUNCTION_SELF)
        if kind == "method_descriptor":
            return following
        if kind in ("list", "tuple") and loop_index(upper) is not None:
            continue
        if kind and not kind.endswith(LOOP_STATE):
            return slot if _is_before_with(objects, frame) else 0
    return 0


def _exits(objects: Objects, slots: list[int]) -> Iterator[int | None]:
    memory = objects.memory
    slots = [slot & ~REFERENCE_TAGS for slot in slots]
    for slot, following in zip(slots, [*slots[1:], 0], strict=False):
        kind = objects.type_name(slot)
        if kind == "builtin_function_or_method":
            definition, owner = slot + layouts.FUNCTION_DEFINITION, memory.word(slot + layouts.FUNCTION_SELF)
        elif kind == "method_descriptor":  # 3.14 pushes the method unbound, then its object.
            definition, owner = slot + layouts.DESCRIPTOR_DEFINITION, following
        else:
            if kind in CALLABLES:
                yield None
            continue
        yield owner if memory.string(memory.word(memory.word(definition)), 16) == "__exit__" else None


def _value_stack(objects: Objects, frame: int) -> tuple[int, int]:
    """Return the address of a frame's value stack, and the depth that an exception raised here would unwind to.

    Slots above that depth may be dead.
    """
    memory, layout = objects.memory, objects.layout
    code = memory.word(frame + layout.frame_code) & ~REFERENCE_TAGS
    if objects.type_name(code) != "code":
        raise Unreadable("a frame without code")
    if layout.minor < 11:
        blocks = memory.int32(frame + layout.frame_block_count)
        # A PyTryBlock is three ints, the depth last.
        depth = memory.int32(frame + layout.frame_block_count + 8 + 12 * blocks - 4) if 0 < blocks <= 20 else 0
    else:
        instruction = (memory.word(frame + layouts.FRAME_INSTRUCTION) - code - layout.code_instructions) // 2
        depth = _handler_depth(objects.data(memory.word(code + layouts.CODE_EXCEPTION_TABLE)), instruction)
    if not 0 <= depth <= DEEPEST_VALUE_STACK:
        raise Unreadable(f"a value stack {depth} deep")
    return frame + layout.frame_locals + WORD * variable_count(objects.heap, frame), depth


def _handler_depth(table: bytes, instruction: int) -> int:
    """Look an instruction up in `co_exceptiontable`: entries of four varints, six bits a byte, high bits first."""
    values, value = [], 0
    for byte in table:
        value = (value << 6 | byte & 63) & 0xFFFF_FFFF
        if not byte & 64:
            values.append(value)
            value = 0
    for start, length, depth_and_flag in zip(values[::4], values[1::4], values[3::4], strict=False):
        if start <= instruction < start + length:
            return depth_and_flag >> 1
    return 0
