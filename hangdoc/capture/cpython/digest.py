"""Tell one long native call from many short ones on the same line, such as a training loop's `synchronize()`."""

from hangdoc.capture.cpython import layouts
from hangdoc.capture.cpython.interpreter import Interpreter
from hangdoc.linux.memory import WORD, Unreadable, as_words

FRAMES = 32
"""How many frames are hashed at each end of the stack."""
SLOTS = 48
"""How many words of each frame's variables and value stack are hashed."""
BODY = 32
"""How many bytes of each object are hashed."""


def digest(interpreter: Interpreter, tid: int) -> int:
    """Hash a thread's variables and iterators, and the first bytes of each; return 0 if they cannot be read.

    None of them changes during one native call.
    """
    memory, layout = interpreter.objects.memory, interpreter.objects.layout
    try:
        frames = interpreter.frames_of(tid)
    except Unreadable:
        return 0
    chosen = dict.fromkeys([*frames[:FRAMES], *frames[-FRAMES:]])
    slots = [word for frame in chosen for word in as_words(memory.some(frame + layout.frame_locals, SLOTS * WORD))]
    return hash((*slots, *(memory.some((slot & -WORD) + layouts.OBJECT_BODY, BODY) for slot in dict.fromkeys(slots))))
