/* Works out the unwind rule of code that has no CFI, by following its instructions and counting
 * what each does to sp. All rules given here are compact, or RULE_NONE. */
#pragma once

#include "symbolize/elf/module.h"
#include "unwind/rule.h"

/* For code in a file. `pc` is the next instruction to run; `after_call` says that it is a return
 * address. The rule counts from sp. RULE_NONE if no path fixes the frame's size. */
struct unwind_rule inferred_rule_in_module(const struct module *module, struct file_address pc,
                                           bool after_call);

/* The same by a path from `entry`, where the function has no frame yet. */
struct unwind_rule inferred_rule_from_entry(const struct module *module, struct file_address entry,
                                            struct file_address pc);

/* If the call before `return_address` goes to code that only makes a frame and jumps through a
 * register, gives that frame's size without the return address; else 0. */
uint64_t inferred_rule_trampoline_size(const struct module *module,
                                       struct file_address return_address);

/* For code that keeps frame pointers, as a JIT compiler's does. `bytes` start at the next
 * instruction to run, and are untrusted. In a prologue, an epilogue or a stub with no frame, fp is
 * still the caller's and would skip that caller, so there the rule counts from sp. RULE_NONE while
 * the code is moving its return address. */
struct unwind_rule inferred_rule_with_frame_pointer(const unsigned char *bytes, size_t size);
