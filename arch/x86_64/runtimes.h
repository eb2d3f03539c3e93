/* What glibc and Go do in their own way on x86-64. */
#pragma once

/* A thread's descriptor is at its thread pointer. */
enum { GLIBC_THREAD_ID_AT = 0x2d0, GLIBC_THREAD_STATE_AT = 0x628, GLIBC_THREAD_FARTHEST = 0 };

static const struct self_pointer glibc_self_pointers[] = {{0, 0}, {16, 0}};

enum { REGISTER_GO_G = REGISTER_R14, REGISTER_GO_KEPT_SP = REGISTER_R12 };
#define GO_KEEP_SP_CODE "\x49\x89\xe4" /* mov %rsp, %r12 */

enum { GO_FIRST_ARGUMENT_AT = 0, GO_INJECTED_FRAME_SIZE = 0 };

/* From Go 1.21 on, and before. */
static const struct go_call_into_c go_calls_into_c[] = {{.used_stack_at = 0, .g_at = 8},
                                                        {.used_stack_at = 40, .g_at = 48}};

enum { MACHINE_READS_V8 = 1 };
