"""Loaded by every Python under `hangdoc run`, of any version. It then steps aside for the job's own `sitecustomize`."""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
try:
    _hook = __import__("_hangdoc_hook") if sys.hexversion >= 0x03060000 else None
except Exception:
    _hook = None
    # A frame of any other file is the job's: a `.pth` file may have set a signal handler already.
    _step = sys.exc_info()[2]
    while _step:
        _file = _step.tb_frame.f_code.co_filename
        if not _file.startswith("<frozen ") and os.path.dirname(os.path.abspath(_file)) != _folder:
            raise
        _step = _step.tb_next
finally:
    sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _folder]

_ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _ours)
    if _hook:
        _hook.install()
