/* Three lists, each after its length: frames; groups, which refer to frames by position; and
 * goroutines, which refer to groups. */
#include "inspect/goroutine_message.h"

#include "base/sorted.h"
#include "runtime/go/groups.h"

/* The last goroutine that is read may pass the reader's limits. */
enum {
    MOST_FRAMES = 4 * GO_MOST_KEPT_FRAMES,
    MOST_LISTED_FRAMES = GO_MOST_WALKED_FRAMES + MOST_FRAMES
};

/* Gives the position of each location's first frame, as an array. */
static size_t *write_frames(FILE *out, const struct go_location *locations)
{
    size_t *firsts = NULL, count = 0;
    array_each(location, locations) {
        arrput(firsts, count);
        count += arrlenu(location->lines);
    }
    message_put_number(out, count);
    array_each(location, locations)
        array_each(line, location->lines) {
            message_put_text(out, line->function);
            message_put_text(out, line->file);
            message_put_number(out, line->line);
            message_put_number(out, location->pc);
            message_put_number(out, line != &arrlast(location->lines));
        }
    return firsts;
}

static void write_group(FILE *out, const struct go_goroutine_reader *reader,
                        const struct go_group *group, const size_t *firsts)
{
    message_put_text(out, go_groups_state(reader, group));
    message_put_number(out, go_groups_wait(reader, group));
    message_put_number(out, go_groups_is_runtime(reader, group));
    message_put_number(out, group->end);
    SCOPED(array_free) struct go_frame *frames = go_groups_frames(reader, group);
    message_put_number(out, arrlenu(frames));
    for (size_t i = 0; firsts && i < arrlenu(frames); i++)
        message_put_number(out, firsts[frames[i].location] + frames[i].line);
    bool has_creator = group->created_at < arrlenu(firsts);
    message_put_number(out, has_creator);
    if (has_creator)
        message_put_number(out, firsts[group->created_at]);
}

void goroutine_message_write(FILE *out, const struct go_goroutine_reader *reader)
{
    SCOPED(array_free) size_t *firsts = write_frames(out, reader->locations.all);
    message_put_number(out, interner_count(&reader->groups));
    for (uint32_t i = 0; i < interner_count(&reader->groups); i++)
        write_group(out, reader, go_goroutine_reader_group(reader, i), firsts);
    message_put_number(out, arrlenu(reader->goroutines));
    array_each(goroutine, reader->goroutines) {
        message_put_number(out, goroutine->group);
        message_put_number(out, goroutine->id);
        message_put_number(out, goroutine->parent);
        message_put_number(out, goroutine->has_run);
        message_put_number(out, goroutine->is_in_moving_queue);
    }
}

static struct dump_frame *read_frames(struct message *message, struct dump *dump,
                                      struct dump_frame frame)
{
    struct dump_frame *frames = NULL;
    for (size_t left = message_number(message, MOST_FRAMES); left && !message->is_malformed;
         left--) {
        frame.function = dump_text(dump, "%s", message_text(message));
        const char *file = message_optional_text(message);
        frame.file = file ? dump_text(dump, "%s", file) : NULL;
        frame.line = (uint32_t)message_number(message, UINT32_MAX);
        frame.address = message_number(message, UINT64_MAX);
        frame.is_inlined = message_number(message, true);
        arrput(frames, frame);
    }
    return frames;
}

/* The position of one of `count` things. */
static bool read_position(struct message *message, size_t count, size_t *position)
{
    *position = message_number(message, SIZE_MAX);
    message->is_malformed |= *position >= count;
    return !message->is_malformed;
}

static struct dump_frame *read_stack(struct message *message, const struct dump_frame *frames,
                                     size_t most)
{
    struct dump_frame *stack = NULL;
    size_t depth = message_number(message, most), position;
    while (arrlenu(stack) < depth && read_position(message, arrlenu(frames), &position))
        arrput(stack, frames[position]);
    return stack;
}

static void read_groups(struct message *message, struct dump *dump, const struct dump_frame *frames,
                        struct goroutines *goroutines)
{
    size_t room = MOST_FRAMES;
    for (size_t left = message_number(message, GO_MOST_KEPT_FRAMES); left && !message->is_malformed;
         left--) {
        struct goroutine_group group = {.state = dump_text(dump, "%s", message_text(message))};
        group.wait = message_number(message, GOROUTINE_WAIT_COUNT - 1);
        group.is_runtime = message_number(message, true);
        group.walk_end = message_number(message, WALK_END_COUNT - 1);
        group.frames = read_stack(message, frames, room);
        group.created_by = read_stack(message, frames, 1);
        room -= arrlenu(group.frames);
        arrput(goroutines->groups, group);
    }
}

DEFINE_ORDER(by_id, struct goroutine, id)

static void read_members(struct message *message, struct goroutine_group *groups)
{
    size_t position;
    for (size_t left = message_number(message, GO_MOST_GOROUTINES);
         left && read_position(message, arrlenu(groups), &position); left--) {
        struct goroutine member = {.id = message_number(message, INT64_MAX)};
        member.parent = message_number(message, INT64_MAX);
        bool has_run = message_number(message, true);
        groups[position].moved += has_run;
        groups[position].in_moving_queue += message_number(message, true) || has_run;
        arrput(groups[position].members, member);
    }
    size_t listed = 0; /* JSON repeats a group's frames for each member */
    array_each(group, groups) {
        listed += arrlenu(group->members) * arrlenu(group->frames);
        message->is_malformed |= !group->members || listed > MOST_LISTED_FRAMES;
        array_sort(group->members, by_id);
    }
}

bool goroutine_message_read(struct message message, struct dump *dump, struct dump_frame model,
                            struct goroutines *goroutines)
{
    struct goroutines *read = NEW(struct goroutines);
    SCOPED(array_free) struct dump_frame *frames = read_frames(&message, dump, model);
    read_groups(&message, dump, frames, read);
    read_members(&message, read->groups);
    if (message_is_done(&message))
        goroutines->groups = TAKE(read->groups);
    goroutines_destroy(read);
    return message_is_done(&message);
}
