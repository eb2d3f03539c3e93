#include "report/process_shares.h"

#include "base/array.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"

enum { LISTED_PROCESSES = 8 };

/* In threads, on average. */
#define LEAST_LISTED 0.005

enum column { COLUMN_CPU, COLUMN_QUEUED, COLUMN_BLOCKED, COLUMN_LOCKS, COLUMN_OTHER, COLUMN_COUNT };

struct share {
    const char *name;
    double times[COLUMN_COUNT], load;
    size_t processes;
    int32_t pid; /* of one of them */
};

static enum column column_of(const struct labels *labels)
{
    if (labels->state != STATE_WAITING)
        return labels->state == STATE_QUEUED ? COLUMN_QUEUED : COLUMN_CPU;
    return labels->wait == WAIT_DISK         ? COLUMN_BLOCKED
           : wait_kind_is_lock(labels->wait) ? COLUMN_LOCKS
                                             : COLUMN_OTHER;
}

static int busiest_first(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return COMPARE(b->load, a->load) ?: strcmp(a->name, b->name);
}

static struct share *add_up(const struct profile *profile)
{
    struct share *shares = NULL;
    SCOPED(interner_clear) struct interner names = {0};
    SCOPED(interner_clear) struct interner pids = {0};
    array_each(sample, profile->samples) {
        const struct labels *labels = &sample->labels;
        if (!labels->process || !profile->period)
            continue;
        uint32_t id = interner_add(&names, &labels->process, sizeof labels->process);
        if (id >= arrlenu(shares))
            arrput(shares, (struct share){.name = profile_string(profile, labels->process)});
        struct share *share = &shares[id];
        share->times[column_of(labels)] += sample->weight;
        share->load += column_of(labels) == COLUMN_OTHER ? 0 : sample->weight;
        size_t known = interner_count(&pids);
        if (labels->pid && interner_add(&pids, (int32_t[]){(int32_t)id, labels->pid},
                                        sizeof(int32_t[2])) == known) {
            share->processes++;
            share->pid = labels->pid;
        }
    }
    array_sort(shares, busiest_first);
    return shares;
}

static void write_row(FILE *stream, const struct share *share, const struct profile *profile)
{
    for (size_t column = 0; column < COLUMN_OTHER; column++)
        if (column == COLUMN_QUEUED && !profile->has_queued)
            fprintf(stream, "%8s", "-");
        else
            fprintf(stream, "%8.2f", share->times[column] / (double)profile->duration);
    SCOPED(pointer_free) char *name = text_clean(share->name);
    fprintf(stream, "  %s", name);
    if (share->processes == 1)
        fprintf(stream, " (%d)", share->pid);
    else if (share->processes)
        fprintf(stream, " (%zu processes)", share->processes);
    fputc('\n', stream);
}

bool process_shares_write(FILE *stream, const struct profile *profile, bool colour)
{
    SCOPED(array_free) struct share *shares = add_up(profile);
    double duration = (double)profile->duration;
    if (!shares || !duration || shares->load / duration < LEAST_LISTED)
        return false;
    fprintf(stream, "%s  On CPU  Queued D state   Locks  Process, in threads on average%s\n",
            colour ? "\033[1m" : "", colour ? "\033[0m" : "");
    struct share rest = {0};
    size_t unlisted = 0;
    array_each(share, shares) {
        if (share - shares < LISTED_PROCESSES && share->load / duration >= LEAST_LISTED) {
            write_row(stream, share, profile);
            continue;
        }
        unlisted++;
        for (size_t column = 0; column < COLUMN_COUNT; column++)
            rest.times[column] += share->times[column];
    }
    SCOPED(pointer_free)
    char *label = memory_format("[%zu other name%s]", unlisted, text_plural((long long)unlisted));
    rest.name = label;
    if (unlisted)
        write_row(stream, &rest, profile);
    return true;
}

json_t *process_shares_json(const struct profile *profile)
{
    SCOPED(array_free) struct share *shares = add_up(profile);
    json_t *list = json_array();
    array_each(share, shares) {
        const double *times = share->times;
        json_array_append_new(
            list,
            json_pack("{sosfsosfsf}", "name", json_clean_string(share->name), "cpu_seconds",
                      times[COLUMN_CPU] / SECOND, "queued_seconds",
                      profile->has_queued ? json_real(times[COLUMN_QUEUED] / SECOND) : json_null(),
                      "uninterruptible_seconds", times[COLUMN_BLOCKED] / SECOND, "lock_seconds",
                      times[COLUMN_LOCKS] / SECOND));
    }
    return list;
}
