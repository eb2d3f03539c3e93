/* One frame of a backtrace, as each tool prints it:
 *
 *     gdb, gstack       #1  0xADDRESS in NAME (ARGUMENTS) at FILE:LINE      or: from MODULE
 *     eu-stack          #1  0xADDRESS - 1 NAME - MODULE
 *     Debian's pstack   0xADDRESS: NAME + 0xOFFSET (WORDS)
 */
#pragma once

#include "profile/formats/text_stack.h"

enum backtrace_tool { BACKTRACE_NONE, BACKTRACE_GDB, BACKTRACE_EU_STACK, BACKTRACE_PSTACK };

struct backtrace_frame {
    struct text_frame text;
    uint64_t address; /* 0 if it is not shown */
    bool is_marker;   /* such as "<signal handler called>" */
};

/* Whose frame the line looks like. `number` gets its place in the stack, but for pstack's. */
enum backtrace_tool backtrace_frame_tool(const char *line, size_t *number);

/* Cuts up a line of that tool's, to which any lines that continue it were joined. */
struct backtrace_frame backtrace_frame_parse(struct profile *profile, enum backtrace_tool tool,
                                             char *line);
