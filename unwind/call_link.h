/* What a module's machine code says about its frames and calls. Reading code is slow, so the
 * answers are kept, in a fixed amount of memory. Retains the modules that it is asked about. */
#pragma once

#include "unwind/frame_size.h"
#include "unwind/walker.h"

/* As in a walk's frames: a pc, or a return address less one. */
struct code_place {
    struct module *module;
    struct file_address address;
};

/* In order of strength. */
enum call_link {
    LINK_IMPOSSIBLE,
    LINK_POSSIBLE, /* through a pointer, a PLT stub, a signal, or code that we can't read */
    LINK_DIRECT,   /* by a call, and perhaps jumps, whose targets are all in the code */
};

struct code_facts;

struct code_facts *code_facts_create(struct rule_source rules);
void code_facts_destroy(struct code_facts *facts);

/* False if no known function holds the place. */
bool code_facts_frame_size(struct code_facts *facts, struct code_place place,
                           struct frame_size *size);

/* Whether a call ends at `caller` that can lead to the function that holds `callee`. */
enum call_link code_facts_link(struct code_facts *facts, struct code_place caller,
                               struct code_place callee);

bool code_facts_same_function(struct code_facts *facts, struct code_place one,
                              struct code_place other);
