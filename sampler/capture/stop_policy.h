/* Decides whether a running thread is stopped, read by a perf event, or left alone for now. */
#pragma once

#include "sampler/capture/thread_capture.h"

/* Whether a stop might cut a transfer short, last long, or make it miss a real-time deadline. Where
 * perf events are preferred anyway, as for kernel frames, a stop serves only what they cannot. */
bool stop_policy_prefers_perf(struct thread_capture *capture, bool is_preferred);

/* Whether its process has libraries that only a stop can tell apart, and a stop is unlikely to
 * hurt. */
bool stop_policy_allows_proof(const struct thread_capture *capture);

/* Notes that a perf event got only part of its stack. */
void stop_policy_note_outgrown_event(struct thread_capture *capture);

/* Whether that has happened lately. */
bool stop_policy_outgrows_event(const struct thread_capture *capture);

/* Notes the call that it is blocked in. */
void stop_policy_note_call(struct thread_capture *capture, const struct system_call *call,
                           struct run_mark mark);

/* If it may have got a CPU only just now, in such a call, waits the few microseconds that it needs
 * to leave the call. It must then be looked at afresh, and true says so. */
bool stop_policy_let_wake(struct thread_capture *capture, struct run_mark mark);

/* Whether, though it is running, it is probably still in a call that a stop would damage. */
bool stop_policy_is_in_call(struct thread_capture *capture, struct run_mark mark);
