#include "sampler/capture/stream.h"

#include <sys/param.h>

#include "base/duration.h"
#include "base/random.h"
#include "sampler/capture/language_capture.h"

/* Of its last 16 looks, how many must have found it busy for a stream to start, and to go on. */
enum { LOOKS_TO_START = 8, LOOKS_TO_CONTINUE = 4 };

/* Each switch to the thread and away sets a timer, so one that switches often is better asked. */
enum { MOST_SWITCHES_A_PERIOD = 4 };

/* The interval is drawn anew after so many samples, so that no periodic program keeps step with it.
 * It is never above a period, so that there are enough samples. */
#define SHORTEST_INTERVAL 0.8
enum { SAMPLES_AN_INTERVAL = 24, LONGEST_STRETCH = 64 };

/* Samples wait in the ring, and must be unwound by the mappings of their own time. A process that
 * has lately unmapped code gets no stream. */
#define SETTLING_TIME (5 * SECOND)

/* A read of a thread's name costs more than a sample. */
#define NAME_AGE (200 * MILLISECOND)

void stream_note_look(const struct reader *reader, struct thread_capture *capture, bool is_running,
                      struct run_mark mark)
{
    struct stream_state *stream = &capture->stream;
    if (!reader->options.period || (!is_running && !stream->busy_looks))
        return;
    int64_t now = clock_now(), periods = 1 + (now - stream->looked_at) / reader->options.period;
    int64_t switches = (int64_t)(mark.arrivals - stream->mark.arrivals);
    bool is_busy = is_running && switches <= MOST_SWITCHES_A_PERIOD * periods;
    stream->busy_looks = (uint16_t)(stream->busy_looks << 1 | is_busy);
    stream->looked_at = now;
    stream->mark = mark;
}

static bool is_suitable(const struct reader *reader, const struct thread_capture *capture,
                        int looks)
{
    if (runtime_has_brief_frames(&capture->language) ||
        (reader->options.stop != STOP_NEVER && stop_policy_outgrows_event(capture)))
        return false;
    int64_t unmapped_at = address_space_unmapped_at(capture->space);
    return __builtin_popcount(capture->stream.busy_looks) >= looks &&
           clock_now() >= capture->stream.barred_until &&
           (!unmapped_at || clock_now() - unmapped_at > SETTLING_TIME);
}

static bool draw_interval(struct reader *reader, struct stream_state *stream)
{
    double share = SHORTEST_INTERVAL + (1 - SHORTEST_INTERVAL) * random_fraction(&reader->random);
    stream->samples = 0;
    return perf_event_run(stream->event,
                          (int64_t)(share * (double)(stream->stretch * reader->options.period)));
}

bool stream_covers(struct reader *reader, struct thread_capture *capture)
{
    struct stream_state *stream = &capture->stream;
    bool is_wanted = reader->options.stop == STOP_NEVER || reader->options.prefers_perf ||
                     clock_now() < reader->prefers_streams_until;
    if (stream->event || !is_wanted || capture->pending != PENDING_NOTHING ||
        !is_suitable(reader, capture, LOOKS_TO_START))
        return stream->event;
    stream->event = perf_event_pool_open_stream(&reader->events, capture);
    stream->drained_at = clock_now();
    stream->drained_mark = stream->mark;
    stream->stretch = 1;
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

/* A drain is due after a quarter of that time. It then waits for a tick, which falls at a random
 * moment in its stride, and so may come two strides after the last. */
int64_t stream_longest_tick(const struct thread_capture *capture)
{
    return MAX(1, periods_to_fill(&capture->stream) * 3 / 8);
}

static struct walk unwind_sample(struct reader *reader, struct thread_capture *capture,
                                 const struct perf_sample *sample)
{
    struct walk walk;
    /* The first try fails if the maps had changed, which matters only if code has gone. */
    bool is_sound = false;
    for (int tries = 0; sample->snapshot.range_count && !is_sound && tries < 2; tries++)
        is_sound = reader_state_unwind(reader, capture, &sample->snapshot, NULL, &walk);
    if (!is_sound || sample->time < address_space_unmapped_at(capture->space))
        return (struct walk){.end = WALK_NOT_CAPTURED};
    /* Perhaps a library came and went between two drains. */
    if (walk.met_unknown_code && walk.end != WALK_ROOT)
        stream_bar(capture);
    if (walk.end == WALK_UNREADABLE)
        stop_policy_note_outgrown_event(capture);
    return walk;
}

void stream_hand_over(struct reader *reader, struct thread_capture *capture,
                      const struct perf_sample *sample, stream_receiver *receive)
{
    struct walk walk = unwind_sample(reader, capture, sample);
    language_capture_prepare(capture);
    struct language_stack language;
    language_capture_resolve(reader, capture,
                             (struct runtime_reading){&sample->snapshot, &walk, .is_late = true},
                             &language);
    reader->stats.lacked_language |=
        reader->options.samples_faults && runtime_has_brief_frames(&capture->language);
    struct kernel_stack kernel;
    receive(capture, &walk, reader_state_name_kernel(reader, sample, &kernel), &language);
}

void stream_bar(struct thread_capture *capture)
{
    capture->stream.barred_until = clock_now() + SETTLING_TIME;
}

bool stream_drain(struct reader *reader, struct thread_capture *capture, bool is_urgent,
                  stream_receiver *receive)
{
    struct stream_state *stream = &capture->stream;
    if (!stream->event)
        return false;
    stream->is_ending |= !is_suitable(reader, capture, LOOKS_TO_CONTINUE);
    if (!is_urgent && !stream->is_ending &&
        clock_now() - stream->drained_at < periods_to_fill(stream) * reader->options.period / 4)
        return false;
    thread_capture_refresh(capture, NAME_AGE);
    int64_t lost = reader->stats.lost, taken = 0, room = periods_to_fill(stream);
    /* A thread that fills the ring as fast as we empty it must not keep us here. */
    for (struct perf_sample sample;
         taken <= 2 * room &&
         perf_event_take(stream->event, &sample, reader->buffer, &reader->stats.lost);
         taken++)
        stream_hand_over(reader, capture, &sample, receive);
    /* An execve() may end the event and leave the thread's id in use. */
    bool has_run =
        stream->mark.lacks_times ||
        (int64_t)(stream->mark.run_time - stream->drained_mark.run_time) > reader->options.period;
    if (!taken && has_run && perf_event_has_ended(stream->event)) {
        receive(capture, &(struct walk){.end = WALK_NOT_CAPTURED}, NULL, NULL);
        stream->is_ending = true;
    }
    reader->stats.by_perf += taken;
    reader->stats.streamed += taken;
    stream->samples += taken;
    stream->drained_at = clock_now();
    stream->drained_run_time = (int64_t)(stream->mark.run_time - stream->drained_mark.run_time);
    stream->drained_queue_time =
        (int64_t)(stream->mark.queue_time - stream->drained_mark.queue_time);
    stream->drained_mark = stream->mark;

    /* Not at every drain: it starts the interval over, which a queued thread would never finish. */
    bool has_overflowed = lost != reader->stats.lost;
    bool is_redrawn = has_overflowed || stream->samples >= SAMPLES_AN_INTERVAL;
    if (has_overflowed)
        stream->stretch = MIN(2 * stream->stretch, LONGEST_STRETCH);
    else if (is_redrawn && taken <= room / 2)
        stream->stretch = MAX(1, stream->stretch / 2);
    if (stream->is_ending || (is_redrawn && !draw_interval(reader, stream)))
        stream_end(reader, capture);
    return true;
}
