#include "sampler/capture/capture_stats.h"

#include <math.h>
#include <sys/param.h>

void capture_stats_add_pause(struct capture_stats *stats, int64_t pause)
{
    int bucket = (int)(log2((double)MAX(pause, 1)) * PAUSE_BUCKETS_PER_DOUBLING);
    stats->pauses[MIN(bucket, PAUSE_BUCKETS - 1)]++;
    stats->longest_pause = MAX(stats->longest_pause, pause);
    stats->stops++;
}

int64_t capture_stats_pause(const struct capture_stats *stats, double share)
{
    int64_t seen = 0;
    for (int bucket = 0; bucket < PAUSE_BUCKETS; bucket++) {
        seen += stats->pauses[bucket];
        if (seen && (double)seen >= share * (double)stats->stops)
            return MIN((int64_t)exp2((bucket + 0.5) / PAUSE_BUCKETS_PER_DOUBLING),
                       stats->longest_pause);
    }
    return 0;
}
