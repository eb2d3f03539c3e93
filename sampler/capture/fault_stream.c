#include "sampler/capture/fault_stream.h"

#include <math.h>
#include <sys/param.h>

#include "base/random.h"
#include "sampler/capture/stream.h"

enum { SAMPLES_A_DRAIN = 3, MOST_SAMPLES_A_DRAIN = 64, SAMPLES_AN_INTERVAL = 12 };

/* A burst that comes while the interval is short fills the ring, and the rest of it has no stack.
 * So a thread's expected number of faults falls slowly, and more slowly after each such burst. */
enum { SHORTEST_MEMORY = 20, LONGEST_MEMORY = 5000, MEMORY_FACTOR = 4 };

static int64_t next_prime(int64_t number)
{
    for (int64_t divisor = 2; divisor * divisor <= number;)
        if (number % divisor++ == 0)
            number++, divisor = 2;
    return number;
}

/* A loop which faults in several places must not keep step with it. So it is a prime, and is drawn
 * again now and then, since 257 is nearly as bad as 256. A change starts the interval over, so it
 * is not made at every drain. */
static void choose_interval(struct reader *reader, struct fault_stream_state *stream,
                            int64_t faults)
{
    stream->expected =
        fmax((double)faults, stream->expected * (1 - 1.0 / MAX(SHORTEST_MEMORY, stream->memory)));
    double wanted = fmax(1, stream->expected / SAMPLES_A_DRAIN);
    bool is_due = stream->interval > 1 && stream->samples >= SAMPLES_AN_INTERVAL;
    if (!is_due && wanted < 2 * (double)stream->interval && wanted > (double)stream->interval / 2)
        return;
    stream->samples = 0;
    stream->interval =
        wanted < 2 ? 1 : next_prime((int64_t)(wanted * (1 + random_fraction(&reader->random) / 2)));
    perf_event_run(stream->event, stream->interval);
}

int64_t fault_stream_drain(struct reader *reader, struct thread_capture *capture, bool may_start,
                           stream_receiver *receive)
{
    struct fault_stream_state *stream = &capture->faults;
    if (!stream->event && may_start)
        stream->event = perf_event_pool_open_stream(&reader->events, capture);
    if (!stream->event)
        return 0;
    int64_t counted = MAX(perf_event_count(stream->event), stream->counted), taken = 0, lost = 0;
    int64_t faults = counted - stream->counted;
    stream->counted = counted;
    for (struct perf_sample sample; taken < MOST_SAMPLES_A_DRAIN &&
                                    perf_event_take(stream->event, &sample, reader->buffer, &lost);
         taken++)
        stream_hand_over(reader, capture, &sample, receive);
    reader->stats.by_perf += taken;
    stream->samples += taken;
    int64_t sampled = MIN(faults, (taken + 1) * MAX(1, stream->interval));
    if (sampled < faults / 2)
        stream->memory = MIN(LONGEST_MEMORY, MEMORY_FACTOR * MAX(SHORTEST_MEMORY, stream->memory));
    choose_interval(reader, stream, faults);
    return sampled;
}

void fault_stream_end(struct reader *reader, struct thread_capture *capture)
{
    if (capture->faults.event)
        perf_event_pool_close_stream(&reader->events, capture, TAKE(capture->faults.event));
}
