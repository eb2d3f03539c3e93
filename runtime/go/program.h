/* A Go program in a process: its version, its tables, and where the runtime keeps its goroutines.
 * It needs no symbols. It parses the program's file, so only a worker may use it. */
#pragma once

#include "base/error.h"
#include "runtime/go/layout.h"
#include "symbolize/elf/go_table.h"

enum { GO_LONGEST_VERSION = 64, GO_LONGEST_REASON = 48, GO_MOST_REASONS = 256 };

/* A plain value that borrows the module, and what the remote refers to. */
struct go_program {
    struct remote remote;
    struct load_bias bias;
    char version[GO_LONGEST_VERSION]; /* raw bytes; "" if it is not known */
    const struct go_layout *layout;
    struct go_table table;
    struct file_address function_data;
    uint64_t all_goroutines; /* the address of allgs */
    char wait_reasons[GO_MOST_REASONS][GO_LONGEST_REASON];
};

enum go_program_kind { GO_PROGRAM_NONE, GO_PROGRAM_UNREADABLE, GO_PROGRAM_KNOWN };

/* With GO_PROGRAM_UNREADABLE it is Go, and `error` says why no more can be had. */
enum go_program_kind go_program_open(struct go_program *program, const struct module *module,
                                     struct load_bias bias, struct remote remote,
                                     struct error *error);

struct go_slice {
    uint64_t items, length, capacity;
};
