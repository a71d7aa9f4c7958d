"""Tell one long native call from many short ones on the same line, such as a training loop's `synchronize()`."""

from hangdoc.capture.cpython import layouts
from hangdoc.capture.cpython.interpreter import Interpreter
from hangdoc.linux.memory import WORD, Unreadable, as_words

FRAMES = 32
SLOTS = 48
BODY = 32


def digest(interpreter: Interpreter, tid: int) -> int:
    """A hash of the frames' variables and iterators, and of the start of each. None of them changes during a call."""
    memory, layout = interpreter.objects.memory, interpreter.objects.layout
    try:
        frames = interpreter.frames_of(tid)
    except Unreadable:
        return 0
    chosen = dict.fromkeys([*frames[:FRAMES], *frames[-FRAMES:]])
    slots = [word for frame in chosen for word in as_words(memory.some(frame + layout.frame_locals, SLOTS * WORD))]
    return hash((*slots, *(memory.some((slot & -WORD) + layouts.OBJECT_BODY, BODY) for slot in dict.fromkeys(slots))))
