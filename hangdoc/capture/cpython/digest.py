"""Tell one long native call from many short ones on the same line, such as a training loop's `synchronize()`."""

from hangdoc.capture.cpython import frames, layouts
from hangdoc.capture.cpython.heap_layouts import OFFSETS
from hangdoc.capture.cpython.interpreter import Interpreter
from hangdoc.capture.cpython.objects import Objects
from hangdoc.linux.memory import WORD, Unreadable, as_words

FRAMES = 32
"""How many frames are hashed at each end of the stack."""
SLOTS = 48
"""How many words of each frame's variables and value stack are hashed."""
BODY = 32
"""How many bytes of each object are hashed."""
ITERATORS = ("iterator", "generator", "enumerate", "itertools.count", "zip")


def digest(interpreter: Interpreter, tid: int) -> int:
    """Hash a thread's variables, iterators and globals, and the first bytes of each; return 0 if they cannot be read.

    The thread changes none of them during one native call.
    """
    try:
        found = interpreter.frames_of(tid)
        chosen = dict.fromkeys([*found[:FRAMES], *found[-FRAMES:]])
        return hash(tuple(_state(interpreter.objects, frame) for frame in chosen))
    except Unreadable:
        return 0


def _state(objects: Objects, frame: int) -> tuple[object, ...]:
    memory, layout = objects.memory, objects.layout
    count = frames.variable_count(objects.heap, frame)
    own = count + frames.stack_size(objects, frame)
    # From 3.11 on the words after a frame are what this thread's finished calls left. Before, they are any thread's.
    size = SLOTS if layout.minor >= 11 else min(own, SLOTS)
    slots = as_words(memory.some(frame + layout.frame_locals, size * WORD))
    # A slot that is no longer in use points at memory that other threads may be changing.
    stack = dict.fromkeys(slots[count:own])
    iterators = [slot for slot in stack if objects.type_name(slot & -WORD).endswith(ITERATORS)]
    module = memory.word(frame + OFFSETS[layout.minor].frame.globals)
    held = (*slots[:count], *iterators, module)
    return (*slots, *(memory.some((each & -WORD) + layouts.OBJECT_BODY, BODY) for each in held))
