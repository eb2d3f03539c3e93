/* Where CPython keeps what we read. These are the pointers that this folder follows:
 *
 *     _PyRuntime -> interpreters -> thread states -> frames -> code -> name, file, line table
 *                   interpreter  -> GIL -> the state that holds it
 *                   interpreter  -> sys.modules -> threading._active -> Thread -> name
 *
 * What differs by version:
 *
 *   to 3.10    A frame is an object on the heap, and has a call of the evaluation loop to itself.
 *              A code object has only a plain name. The line table changes in 3.10.
 *   3.11       One call of the loop runs many frames, and the first of them has a flag. The state
 *              points to a record on that call's C stack, which points to the innermost frame.
 *              Code has a qualified name, and a new line table. Attributes may have no dictionary.
 *   3.12       A frame on the C stack takes the place of the flag. Each interpreter has a GIL.
 *   3.13       The state points to the frame. _PyRuntime begins with a table of offsets. Attributes
 *              lie in their object. A free-threaded build has a longer header on each object.
 *              A lock may be a byte in its object, where it was a semaphore.
 *   3.14       In a free-threaded build each thread runs a copy of the bytecode. */
#pragma once

#include "base/error.h"
#include "target/live/remote.h"

enum python_field {
    PY_RUNTIME_INTERPRETERS,
    PY_RUNTIME_GIL, /* the GIL itself, up to 3.11 */
    PY_INTERPRETER_NEXT,
    PY_INTERPRETER_STATES,
    PY_INTERPRETER_MODULES,
    PY_INTERPRETER_GIL, /* a pointer, from 3.12 */
    PY_STATE_NEXT,
    PY_STATE_FRAME, /* in 3.11 and 3.12, the record on the C stack */
    PY_STATE_IDENT, /* its pthread_t */
    PY_STATE_NATIVE_ID,
    PY_CFRAME_FRAME,
    PY_CFRAME_PREVIOUS,
    PY_FRAME_PREVIOUS,
    PY_FRAME_CODE,
    PY_FRAME_INSTRUCTION,
    PY_FRAME_GLOBALS,
    PY_FRAME_OWNER,
    PY_FRAME_IS_ENTRY,
    PY_FRAME_COPY, /* of the bytecode */
    PY_CODE_NAME,
    PY_CODE_FILE,
    PY_CODE_FIRST_LINE,
    PY_CODE_LINES,
    PY_CODE_INSTRUCTIONS,
    PY_CODE_FIRST_SHOWN, /* a frame that is before this instruction is not yet set up */
    PY_CODE_COPIES,
    PY_TYPE_KEYS, /* that its instances share */
    PY_FIELD_COUNT
};

struct python_layout {
    int minor;
    bool is_free_threaded;
    uint16_t header; /* the size of every object's, which ends with its type */
    uint16_t at[PY_FIELD_COUNT];
};

/* `version` is as in Py_Version. If it is not one that we know, the error says so. */
bool python_layout_read(struct python_layout *layout, struct remote remote, uint64_t runtime,
                        uint32_t version, struct error *error);
