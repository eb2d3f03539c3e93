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

/* The names (see linkage.h) of other modules' functions that it jumps to, or is the stub for. */
enum { MOST_IMPORTS = 8 };
struct imports {
    uint32_t names[MOST_IMPORTS]; /* 0 after the last */
};
struct imports call_graph_imports(struct cfi *cfi, struct code_place function);

/* Whether it holds `address`. */
bool call_graph_holds(struct cfi *cfi, struct code_place function, struct file_address address);
