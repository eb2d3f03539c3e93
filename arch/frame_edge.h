/* In a prologue, an epilogue or a stub with no frame, fp still belongs to the caller, and following
 * it would skip that caller. The instructions that come next tell these places apart. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { FRAME_EDGE_REACH = 256 }; /* bytes of code worth reading */

struct frame_edge {
    enum {
        EDGE_NONE,     /* the frame is in place, or the code does not tell */
        EDGE_NO_FRAME, /* fp is the caller's, and the return address is at sp + offset */
        EDGE_LOW_FP,   /* the frame is in place at fp + offset */
        EDGE_IN_FLUX,  /* fp is the caller's, and the return address is being moved */
    } kind;
    int64_t offset;
};

/* `code` starts at the next instruction to run, and is untrusted. */
struct frame_edge frame_edge_at(const unsigned char *code, size_t size);
