"""Each offset in `layouts`, held against that version's own headers."""

import subprocess
from pathlib import Path

import pytest

from hangdoc.capture.cpython import debug_offsets, frames, layouts
from tests.capture.looks import look, ready
from tests.support.pythons import VERSIONS, python, require


def expectations(layout):
    minor = layout.minor
    frame = "_PyInterpreterFrame" if minor >= 11 else "PyFrameObject"
    offsets = {
        "PyObject, ob_type": layouts.OBJECT_TYPE,
        "PyVarObject, ob_size": layouts.OBJECT_BODY,
        "PyTypeObject, tp_name": layouts.TYPE_NAME,
        "PyTypeObject, tp_flags": layouts.TYPE_FLAGS,
        "PyTypeObject, tp_dictoffset": layouts.TYPE_DICT_OFFSET,
        "PyDictObject, ma_keys": layouts.DICT_KEYS,
        "PyDictObject, ma_values": layouts.DICT_KEYS + 8,
        "PyBytesObject, ob_sval": layouts.BYTES_DATA,
        "PyASCIIObject, state": layouts.STRING_STATE,
        f"PyLongObject, {'long_value.' * (minor >= 12)}ob_digit": layouts.INT_DIGITS,
        "PyCFunctionObject, m_ml": layouts.FUNCTION_DEFINITION,
        "PyCFunctionObject, m_self": layouts.FUNCTION_SELF,
        "PyMethodDescrObject, d_method": layouts.DESCRIPTOR_DEFINITION,
        "PyInterpreterState, next": layout.interpreter_next,
        f"PyInterpreterState, {'tstate_head' if minor < 11 else 'threads.head'}": layout.interpreter_threads,
        "PyThreadState, next": layouts.STATE_NEXT,
        "PyThreadState, interp": layouts.STATE_INTERPRETER,
        "PyThreadState, thread_id": layout.state_thread_id,
        f"PyThreadState, {'frame' if minor < 11 else 'cframe' if minor < 13 else 'current_frame'}": layout.state_frame,
        f"{frame}, {'f_code' if minor < 13 else 'f_executable'}": layout.frame_code,
        "PyHeapTypeObject, ht_cached_keys": layout.type_cached_keys,
    }
    values = {"sizeof(PyASCIIObject)": layout.string_data}
    if minor < 11:
        offsets |= {
            f"{frame}, f_back": layout.frame_back,
            f"{frame}, f_localsplus": layout.frame_locals,
            f"{frame}, f_valuestack": layouts.FRAME_VALUE_STACK,
            f"{frame}, f_iblock": layout.frame_block_count,
            f"{frame}, f_blockstack": layout.frame_block_count + 8,
            "PyTryBlock, b_level": 8,
        }
    else:
        offsets |= {
            f"{frame}, previous": layout.frame_back,
            f"{frame}, localsplus": layout.frame_locals,
            f"{frame}, owner": layout.frame_owner,
            f"{frame}, {'prev_instr' if minor < 13 else 'instr_ptr'}": layouts.FRAME_INSTRUCTION,
            "PyCodeObject, co_exceptiontable": layouts.CODE_EXCEPTION_TABLE,
            "PyCodeObject, co_nlocalsplus": layout.code_local_count,
            "PyCodeObject, co_code_adaptive": layout.code_instructions,
        }
        values["Py_TPFLAGS_MANAGED_DICT"] = layouts.FLAG_MANAGED_DICT
    if layout.before_with:
        values["BEFORE_WITH"] = layout.before_with
    if minor == 11:
        offsets[f"{frame}, is_entry"] = layouts.FRAME_IS_ENTRY_3_11
    if minor in (11, 12):
        offsets["_PyCFrame, current_frame"] = layout.cframe_frame
    if minor >= 12:
        values["FRAME_OWNED_BY_CSTACK" if minor < 14 else "FRAME_OWNED_BY_INTERPRETER"] = frames.FIRST_SHIM_OWNER
    if minor >= 9:
        offsets["_PyRuntimeState, interpreters.head"] = layout.runtime_interpreters
    if minor >= 13:
        for field, place in zip(debug_offsets.FIELDS.values(), debug_offsets.PLACES[minor], strict=True):
            offsets[f"_Py_DebugOffsets, {field}"] = 8 * place
        values["Py_TPFLAGS_INLINE_VALUES"] = layouts.FLAG_INLINE_VALUES
    return values | {f"offsetof({field})": offset for field, offset in offsets.items()}


@pytest.mark.parametrize("version", VERSIONS)
def test_layout_matches_the_headers(jobs, version):
    job = jobs.python("import signal; print('ready', flush=True); signal.pause()", python(version))
    layout = look(ready(job)).runtime.layout
    ask = [python(version), "-c", "import sysconfig; print(sysconfig.get_path('include'))"]
    include = Path(subprocess.check_output(ask, text=True).strip())
    require((include / "Python.h").exists(), f"Python.h of {version}")
    private = {11: "internal/pycore_frame.h", 14: "internal/pycore_interpframe_structs.h"}
    header = private[max(m for m in private if m <= layout.minor)] if layout.minor >= 11 else "frameobject.h"
    lines = ["#define Py_BUILD_CORE" * (layout.minor >= 8), "#include <Python.h>", "#include <stddef.h>"]
    lines += [f"#include <{header}>", "#include <opcode.h>"]
    if layout.minor >= 8:
        lines += [
            f"#include <internal/pycore_{name}.h>" for name in ("pystate", "interp", "runtime")[: layout.minor - 7]
        ]
    lines += [f'_Static_assert({what} == {value}, "{what}");' for what, value in expectations(layout).items()]
    compiled = subprocess.run(
        ["gcc", "-fsyntax-only", f"-I{include}", "-xc", "-"], input="\n".join(lines), capture_output=True, text=True
    )
    assert compiled.returncode == 0, compiled.stderr
