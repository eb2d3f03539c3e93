/* Where a function's direct calls and jumps lead, from its module's code alone. A function counts
 * together with those that it goes on to by jumps, since these leave no frame. */
#pragma once

#include "unwind/cfi.h"
#include "unwind/code_map.h"

struct direct_call {
    struct file_address return_address, target; /* both 0 if there is no such call */
};

/* The call whose last byte is at `caller`. */
struct direct_call call_graph_call_at(struct code_place caller);

/* The function's calls, counted from 0. */
struct direct_call call_graph_call_from(struct cfi *cfi, struct code_place function,
                                        unsigned number);

/* How it can go on in other code without a call. */
enum { MOST_IMPORTS = 6 };
struct exits {
    uint32_t imports[MOST_IMPORTS]; /* names (see linkage.h); 0 after the last */
    uint32_t has_others;            /* by a pointer, or in code that is too much to follow */
};
struct exits call_graph_exits(struct cfi *cfi, struct code_place function);

/* Whether it holds `address`. */
bool call_graph_holds(struct cfi *cfi, struct code_place function, struct file_address address);

/* Of an indirect jump. With a frame still on the stack it is a `switch` instead. */
bool call_graph_may_be_tail_call(struct cfi *cfi, struct file_address jump);
