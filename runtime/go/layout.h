/* The structures of Go's runtime that this folder follows (runtime/runtime2.go and symtab.go).
 *
 *   .go.buildinfo ── the version, which chooses a layout
 *   .gopclntab ───── functions, frame sizes, lines and inlined calls (symbolize/elf/go_table.h)
 *        │ the code of a few named functions has the addresses of these globals (program.c)
 *        ├── firstmoduledata ── gofunc ── inlined calls
 *        ├── waitReasonStrings[g.waitreason]
 *        └── allgs[] ── g, a goroutine (goroutine_reader.c)
 *                       ├── stack.lo, stack.hi     they change when the stack grows or shrinks
 *                       ├── sched.sp, sched.pc     where it left its stack
 *                       ├── sched.g                the g itself, which shows that this is a g
 *                       ├── syscallsp, syscallpc   where it is, while in a system call or in C
 *                       ├── atomicstatus, waitreason, goid, trackingSeq
 *                       ├── gopc, startpc, parentGoid     who started it, and at what function
 *                       └── m, its thread (system_stack.c)
 *                           ├── g0 ── the g of the thread's system stack
 *                           └── curg ── the goroutine that the thread runs
 *
 * What differs by version:
 *   1.20  moduledata gains coverage counters; functions' records and inlined calls change
 *   1.21  g gains parentGoid; systemstack and asmcgocall gain frame pointers, and the latter keeps
 *         g at another place in its frame
 *   1.23  g gains syscallbp
 *   1.25  gobuf, of which g and m each hold one, loses a word
 *   1.26  two more statuses
 * Wait reasons and the numbers of functions' roles change in most versions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "target/live/remote.h"

/* Offsets in bytes; 0 where a version lacks the field. */
struct go_layout {
    unsigned first_minor, last_minor;
    uint16_t syscall_sp; /* syscallpc follows it */
    uint16_t status, id, wait_reason;
    uint16_t runs; /* trackingSeq: a byte that counts the times that it stopped running */
    uint16_t parent, created_at, start;
    uint16_t current_goroutine; /* in an m */
    uint16_t function_data;     /* in a moduledata */
    uint8_t wrapper_role;
};

/* Oldest first. */
extern const struct go_layout go_layouts[];
extern const size_t go_layout_count;

/* For a version such as "go1.22.3" or "go1.21rc2"; NULL if it is not a known release. */
const struct go_layout *go_layout_find(const char *version);

enum go_status {
    GO_IDLE,
    GO_RUNNABLE,
    GO_RUNNING,
    GO_SYSCALL,
    GO_WAITING,
    GO_DEAD = 6,
    GO_COPYING_STACK = 8,
    GO_PREEMPTED,
    GO_LEAKED,
    GO_DEAD_EXTRA,
    GO_BEING_SCANNED = 0x1000, /* added to another */
};

/* How a g starts, in every version. */
struct go_g_start {
    uint64_t stack_low, stack_high;
    uint64_t stack_guards[2], panic, defer;
    uint64_t thread;
    uint64_t sp, pc, self;
};

/* sched ends with lr and bp. */
enum { GO_LINK_BEFORE_SYSCALL_SP = 16 };

/* Enough of a g, and of an m, for every layout. An m starts with its g0. */
enum { GO_G_SIZE = 320, GO_M_SIZE = 200 };

/* False unless there is a g at `address`. */
bool go_layout_read_g_start(struct remote remote, uint64_t address, struct go_g_start *start);
