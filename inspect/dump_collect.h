/* Takes a dump: reads the targets, finds what each thread waits for, follows the waits into other
 * processes, and finds the causes. No sampler may run in this process meanwhile. */
#pragma once

#include "inspect/thread_snapshot.h"
#include "profile/dump.h"
#include "profile/language.h"
#include "sampler/sampler.h"
#include "symbolize/debug_files/debug_files.h"

/* Waits are followed into no more processes than this, unless the whole machine is dumped. */
enum { DUMP_MOST_FOLLOWED = 64 };

/* What to do about targets that may not be read, or that are plainly idle. */
enum dump_screening {
    SCREENING_NONE,   /* each has an entry */
    SCREENING_DENIED, /* the first are only counted */
    SCREENING_IDLE,   /* both are */
};

struct dump_collect_options {
    struct sampler_options capture; /* only `children`, and those that a reader has too */
    enum concurrent_sampler concurrent_sampler;
    enum dump_screening screening;
    bool is_whole_machine;
    bool arguments, goroutines;
    enum frames_choice frames;
    const char **strings; /* array: the symbols of global strings to read */
    const struct debug_search *search;
};

/* `targets` is an array. Fails only if none of them can be read. */
struct dump *dump_collect(const pid_t *targets, const struct dump_collect_options *options,
                          struct error *error);

/* One of its steps: reads the arguments, strings and goroutines that the options ask for, and then
 * puts in the frames of the process's language. */
void dump_collect_values(struct dump *dump, const struct inspected_process *process,
                         const struct dump_collect_options *options);
