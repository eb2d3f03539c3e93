/* What glibc and Go do in their own way on AArch64. */
#pragma once

/* A thread's descriptor lies below its thread pointer, by a size that grows with the versions. */
enum { GLIBC_THREAD_ID_AT = 0xd0, GLIBC_THREAD_STATE_AT = 0x428, GLIBC_THREAD_FARTHEST = 0xa00 };

/* Its table of thread-specific data starts with a block that is in the descriptor too. */
static const struct self_pointer glibc_self_pointers[] = {{0x310, 0x110}};

enum { REGISTER_GO_G = 28, REGISTER_GO_KEPT_SP = 20 };
#define GO_KEEP_SP_CODE "\xf4\x03\x00\x91" /* mov x20, sp */

/* The word at sp is the return address's, so arguments start above it. */
enum { GO_FIRST_ARGUMENT_AT = 8 };

/* To make a thread call a function, the signal handler first saves its link register in these. */
enum { GO_INJECTED_FRAME_SIZE = 16 };

static const struct go_call_into_c go_calls_into_c[] = {{.g_at = 0, .used_stack_at = 8}};

enum { MACHINE_READS_V8 = 0 };
