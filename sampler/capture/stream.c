#include "sampler/capture/stream.h"

#include <sys/param.h>

#include "base/duration.h"
#include "base/random.h"
#include "base/scheduling.h"

/* Of its last 16 looks, how many must have found it busy for a stream to start, and to go on. */
enum { LOOKS_TO_START = 8, LOOKS_TO_CONTINUE = 4 };

/* Each switch to the thread and away sets a timer, so one that switches often is better asked. */
enum { MOST_SWITCHES_A_PERIOD = 4 };

/* The interval is drawn anew after so many samples, so that no periodic program keeps step with it.
 * It is never above a period, so that there are enough samples. */
#define SHORTEST_INTERVAL 0.8
enum { SAMPLES_AN_INTERVAL = 24 };

/* Samples wait in the ring, and must be unwound by the mappings of their own time. A process that
 * has lately unmapped code gets no stream. */
#define SETTLING_TIME (5 * SECOND)

void stream_note_look(const struct reader *reader, struct thread_capture *capture, bool is_running,
                      struct run_mark mark)
{
    struct stream_state *stream = &capture->stream;
    if (!reader->options.period)
        return;
    int64_t now = clock_now(), periods = 1 + (now - stream->looked_at) / reader->options.period;
    int64_t switches = (int64_t)(mark.arrivals - stream->arrivals);
    bool is_busy = is_running && switches <= MOST_SWITCHES_A_PERIOD * periods;
    stream->busy_looks = (uint16_t)(stream->busy_looks << 1 | is_busy);
    stream->looked_at = now;
    stream->arrivals = mark.arrivals;
}

static bool is_suitable(const struct thread_capture *capture, int looks)
{
    int64_t unmapped_at = address_space_unmapped_at(capture->space);
    return __builtin_popcount(capture->stream.busy_looks) >= looks &&
           (!unmapped_at || clock_now() - unmapped_at > SETTLING_TIME);
}

static bool draw_interval(struct reader *reader, struct stream_state *stream)
{
    double share = SHORTEST_INTERVAL + (1 - SHORTEST_INTERVAL) * random_fraction(&reader->random);
    stream->samples = 0;
    return perf_event_run(stream->event, (int64_t)(share * (double)reader->options.period));
}

bool stream_covers(struct reader *reader, struct thread_capture *capture)
{
    struct stream_state *stream = &capture->stream;
    if (stream->event || capture->pending != PENDING_NOTHING ||
        !is_suitable(capture, LOOKS_TO_START))
        return stream->event;
    stream->event = perf_event_pool_open_stream(&reader->events, capture);
    stream->drained_at = clock_now();
    if (stream->event && !draw_interval(reader, stream))
        stream_end(reader, capture);
    return stream->event;
}

void stream_end(struct reader *reader, struct thread_capture *capture)
{
    if (capture->stream.event)
        perf_event_pool_close_stream(&reader->events, capture, TAKE(capture->stream.event));
    capture->stream.is_ending = false;
}

/* The periods in which the ring may fill. Every sample takes the room of the largest. */
static int64_t periods_to_fill(const struct stream_state *stream)
{
    size_t samples = perf_event_ring_size(stream->event) / (PERF_WHOLE_RING / 2) - 1;
    return (int64_t)((double)samples * SHORTEST_INTERVAL);
}

/* A drain is due after a quarter of that time. Two ticks may be two whole ticks apart. */
int64_t stream_longest_tick(const struct thread_capture *capture)
{
    return MAX(1, periods_to_fill(&capture->stream) * 3 / 8);
}

static struct walk unwind_sample(struct reader *reader, struct thread_capture *capture,
                                 const struct perf_sample *sample)
{
    struct walk walk;
    if (!sample->snapshot.range_count ||
        !reader_state_unwind(reader, capture, &sample->snapshot, &walk) ||
        sample->time < address_space_unmapped_at(capture->space))
        return (struct walk){.end = WALK_NOT_CAPTURED};
    if (walk.end == WALK_UNREADABLE)
        stop_policy_note_outgrown_event(capture);
    return walk;
}

bool stream_drain(struct reader *reader, struct thread_capture *capture, bool is_urgent,
                  stream_receiver *receive)
{
    struct stream_state *stream = &capture->stream;
    if (!stream->event)
        return false;
    stream->is_ending |= !is_suitable(capture, LOOKS_TO_CONTINUE);
    if (!is_urgent && !stream->is_ending &&
        clock_now() - stream->drained_at < periods_to_fill(stream) * reader->options.period / 4)
        return false;
    reader_state_refresh_name(reader, capture);
    /* Once, rather than for each call of a proxy. */
    SCOPED(scheduling_unpin) struct cpu_pin pin = scheduling_pin(scheduling_get().priority > 0);
    /* A thread that fills the ring as fast as we empty it must not keep us here. */
    struct perf_sample sample;
    for (int64_t left = 2 * periods_to_fill(stream) + 1;
         left > 0 && perf_event_take(stream->event, &sample, reader->buffer, &reader->stats.lost);
         left--) {
        struct walk walk = unwind_sample(reader, capture, &sample);
        receive(capture, &walk);
        reader->stats.by_perf++;
        reader->stats.streamed++;
        stream->samples++;
    }
    stream->drained_at = clock_now();
    /* Not at every drain: it starts the interval over, which a queued thread would never finish. */
    if (stream->is_ending ||
        (stream->samples >= SAMPLES_AN_INTERVAL && !draw_interval(reader, stream)))
        stream_end(reader, capture);
    return true;
}
