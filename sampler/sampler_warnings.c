#include "sampler/sampler_warnings.h"

#include <inttypes.h>

#include "profile/language.h"

/* Of a share that is worth a warning. */
enum { NOTABLE_PARTS = 20 };

int64_t sampler_warnings_count(const struct sampler_stats *stats)
{
    return stats->capture.cut_transfers + stats->capture.refused + stats->capture.outranked +
           !!*stats->capture.unparsed_file + !!stats->capture.stuck_in_execve +
           stats->unopened_files + stats->capture.unmapped_rings +
           stats->capture.cut_by_small_rings + stats->capture.lacked_kernel_frames +
           !!stats->capture.unread_runtime + left_out_count(&stats->left_out) +
           stats->capture.lacked_queued + stats->capture.failed_calls + stats->capture.spared;
}

void sampler_warnings_say_failed_calls(int64_t count, enum stop_mode stop,
                                       const struct warner *warner)
{
    if (count)
        warner_say(warner,
                   "stops made %" PRId64 " of the target's calls fail with EINTR, which cannot be "
                   "undone on " MACHINE_NAME "; %s",
                   count, stop == STOP_ALL ? "leave out --stop all" : "--stop never avoids that");
}

void sampler_warnings_say(const struct sampler_options *options, const struct sampler_stats *stats,
                          const struct warner *warner)
{
    int64_t cuts = stats->capture.cut_transfers;
    bool holds_all = options->stop == STOP_ALL;
    if (cuts)
        warner_say(warner, "stops cut short %" PRId64 " of the target's reads or writes; %s%s",
                   cuts,
                   holds_all             ? "leave out --stop all"
                   : stats->perf_refusal ? "perf events would avoid that, but "
                                         : "--stop never avoids that",
                   !holds_all && stats->perf_refusal ? stats->perf_refusal : "");
    sampler_warnings_say_failed_calls(stats->capture.failed_calls, options->stop, warner);
    if (stats->capture.spared)
        warner_say(warner,
                   "%" PRId64 " samples have no stack because a stop could make the thread's calls "
                   "fail with EINTR; --stop all accepts that, and perf events would avoid it%s%s",
                   stats->capture.spared, stats->perf_refusal ? ", but " : "",
                   stats->perf_refusal ?: "");
    left_out_warn(&stats->left_out, warner);
    if (stats->capture.refused)
        warner_say(warner,
                   "%" PRId64 " samples have no stack because reading the thread was refused: "
                   "another tracer held it, or it changed user; detach the tracer, or run as root",
                   stats->capture.refused);
    if (stats->capture.outranked)
        warner_say(warner,
                   "%" PRId64
                   " samples have no stack because a real-time thread is stopped only by a "
                   "tracer of the same priority; allow perf events, or give stacktap CAP_SYS_NICE",
                   stats->capture.outranked);
    if (stats->capture.stuck_in_execve)
        warner_say(warner,
                   "an execve in process %d took long, and its threads could not be stopped "
                   "meanwhile; 'stacktap dump %d' shows what it waits for",
                   stats->capture.stuck_in_execve, stats->capture.stuck_in_execve);
    if (*stats->capture.unparsed_file)
        warner_say(warner,
                   "the unwind tables of %s are corrupt or too costly to read, so stacks may be "
                   "cut there; check the file with 'readelf -wf'",
                   stats->capture.unparsed_file);
    int64_t short_of_ring = stats->capture.unmapped_rings + stats->capture.cut_by_small_rings;
    if (short_of_ring)
        warner_say(warner,
                   "the limit on locked memory left %" PRId64
                   " samples without a perf event, or with part of their stack; raise it with "
                   "'ulimit -l', or run as root",
                   short_of_ring);
    else if (stats->capture.lacked_stream && stats->skipped_periods)
        warner_say(warner,
                   "the limit on locked memory kept some busy threads from the cheapest way of "
                   "sampling, so the rate was lowered; raise it with 'ulimit -l', or run as root");
    if (stats->capture.lacked_kernel_frames)
        warner_say(warner, "running threads have no kernel frames: %s",
                   holds_all             ? "leave out --stop all"
                   : stats->perf_refusal ? stats->perf_refusal
                                         : "addresses are hidden in /proc/kallsyms; give stacktap "
                                           "CAP_SYSLOG, with kernel.kptr_restrict under 2");
    if (stats->capture.lacked_queued)
        warner_say(
            warner,
            "this kernel keeps no times in /proc/PID/schedstat, so time queued for a CPU counts "
            "as running, and there are no findings; use a kernel with CONFIG_SCHEDSTATS");
    if (stats->capture.lacked_language)
        warner_say(warner,
                   "page faults have no Python frames or JavaScript frames, which change before "
                   "they can be read; use Python's tracemalloc module, or node --heap-prof");
    if (stats->capture.unread_runtime)
        warner_say(warner, "process %d has only native frames: %s", stats->capture.unread_runtime,
                   stats->capture.runtime_problem);
    if (stats->capture.partial_language_stacks > stats->capture.language_stacks / NOTABLE_PARTS)
        warner_say(warner,
                   "%" PRId64 " Python stacks end in " LANGUAGE_UNREAD_NAME
                   ", because they were read while their thread ran on; %s",
                   stats->capture.partial_language_stacks,
                   options->stop == STOP_NEVER ? "leave out --stop never"
                   : options->kernel
                       ? "leave out --kernel"
                       : "--stop all reads them whole, but may cut a large read or write short");
    if (stats->unopened_files)
        warner_say(warner, "too few file descriptors to read every binary, so some names and "
                           "callers are missing; raise the limit with 'ulimit -n'");
}
