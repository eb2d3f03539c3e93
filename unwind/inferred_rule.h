/* The frame of code that has no CFI, worked out by following its instructions: on to a return, or
 * for a function that never returns, from its start. docs/unwinding.md gives the method. */
#pragma once

#include "unwind/cfi.h"

/* A compact rule that counts from sp, or RULE_NONE if no path fixes the frame's size. `pc` is the
 * next instruction to run; `after_call` says that it is a return address. */
struct unwind_rule code_path_rule(const struct module *module, struct file_address pc,
                                  bool after_call);
