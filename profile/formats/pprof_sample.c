#include "profile/formats/pprof_sample.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_NUMBER = 32 };
enum { SAMPLE_BUDGET_MIB = 16, DEEPEST_STACK = (SAMPLE_BUDGET_MIB << 20) / sizeof(uint64_t) };

enum label_key {
    KEY_OTHER,
    KEY_PID,
    KEY_TID,
    KEY_THREAD,
    KEY_BLOCK,
    KEY_STATE,
    KEY_WALK_END,
    KEY_WAIT,
    KEY_LOCK,
    KEY_HELD_BY,
    KEY_HOLDER,
    KEY_PROCESS,
    KEY_WEIGHT
};

/* What one of the file's strings means in a label, worked out at its first use. */
struct pprof_label_string {
    bool is_known;
    uint8_t key, state, walk_end, wait;
};

/* The enum value up to `last` for which `name_of` gives `text`, or `otherwise`: a later release may
 * write names that we don't know. */
#define VALUE_NAMED(text, name_of, last, otherwise)               \
    ({                                                            \
        int value_ = (last);                                      \
        while (value_ >= 0 && strcmp(text, name_of(value_)) != 0) \
            value_--;                                             \
        value_ < 0 ? (otherwise) : value_;                        \
    })

static int32_t id_number(uint64_t number)
{
    return number <= INT32_MAX ? (int32_t)number : 0;
}

static const char *key_name(enum label_key key)
{
    static const char *const names[] = {
        [KEY_OTHER] = "",
        [KEY_PID] = "pid",
        [KEY_TID] = "tid",
        [KEY_THREAD] = "thread",
        [KEY_BLOCK] = "block",
        [KEY_STATE] = "state",
        [KEY_WALK_END] = "walk_end",
        [KEY_WAIT] = "wait",
        [KEY_LOCK] = "lock",
        [KEY_HELD_BY] = "held_by",
        [KEY_HOLDER] = "holder",
        [KEY_PROCESS] = "process",
        [KEY_WEIGHT] = "weight",
    };
    return names[key];
}

static bool learn_word(struct pprof_decoder *decoder, uint64_t position, struct error *error)
{
    string_id id;
    if (!pprof_tables_string(decoder->tables, position, &id, error))
        return false;
    const char *text = profile_string(decoder->tables->profile, id);
    struct pprof_label_string *word = &decoder->words[position];
    word->is_known = true;
    word->key =
        VALUE_NAMED(text, key_name, decoder->tables->is_ours ? KEY_WEIGHT : KEY_THREAD, KEY_OTHER);
    word->state = VALUE_NAMED(text, thread_state_name, STATE_COUNT - 1, STATE_UNKNOWN);
    word->walk_end = VALUE_NAMED(text, walk_end_name, WALK_END_COUNT - 1, WALK_NO_RULE);
    word->wait = VALUE_NAMED(text, wait_kind_name, WAIT_KIND_COUNT - 1, WAIT_UNKNOWN);
    return true;
}

static inline bool know_word(struct pprof_decoder *decoder, uint64_t position, struct error *error)
{
    return (position < arrlenu(decoder->tables->file.entries[FILE_STRING]) &&
            decoder->words[position].is_known) ||
           learn_word(decoder, position, error);
}

static bool read_weight(const struct pprof_decoder *decoder, uint64_t position, double *weight,
                        struct error *error)
{
    char number[LONGEST_NUMBER] = {0};
    struct span text;
    if (!pprof_tables_text(decoder->tables, position, &text, error))
        return false;
    *weight = span_size(text) < sizeof number
                  ? strtod(memcpy(number, text.start, span_size(text)), NULL)
                  : NAN;
    return true;
}

static bool fail_sample(struct error *error)
{
    return error_set(error, "it is damaged: a sample cannot be decoded");
}

static bool read_label(struct pprof_decoder *decoder, struct span message,
                       struct pprof_sample *sample, struct error *error)
{
    uint64_t label[LABEL_FIELDS] = {0};
    if (!wire_read_numbers(message, label, LABEL_FIELDS))
        return fail_sample(error);
    if (!know_word(decoder, label[LABEL_KEY], error))
        return false;
    enum label_key key = decoder->words[label[LABEL_KEY]].key;
    if (key == KEY_WEIGHT) {
        sample->has_weight = true;
        return read_weight(decoder, label[LABEL_TEXT], &sample->weight, error);
    }
    if (!know_word(decoder, label[LABEL_TEXT], error))
        return false;
    const struct pprof_label_string *word = &decoder->words[label[LABEL_TEXT]];
    struct labels *labels = &sample->labels;
    switch (key) {
    case KEY_PID:
        labels->pid = id_number(label[LABEL_NUMBER]);
        break;
    case KEY_TID:
        labels->tid = id_number(label[LABEL_NUMBER]);
        break;
    case KEY_THREAD:
        labels->thread = decoder->tables->strings[label[LABEL_TEXT]];
        break;
    case KEY_PROCESS:
        labels->process = decoder->tables->strings[label[LABEL_TEXT]];
        break;
    case KEY_BLOCK:
        labels->block = (uint32_t)id_number(label[LABEL_NUMBER]);
        break;
    case KEY_STATE:
        labels->state = word->state;
        break;
    case KEY_WALK_END:
        labels->walk_end = word->walk_end;
        break;
    case KEY_WAIT:
        labels->wait = word->wait;
        break;
    case KEY_LOCK:
        sample->locking.lock = decoder->tables->strings[label[LABEL_TEXT]];
        break;
    case KEY_HELD_BY:
        sample->locking.held_by = (uint32_t)id_number(label[LABEL_NUMBER]);
        break;
    case KEY_HOLDER:
        sample->locking.holder = (uint32_t)id_number(label[LABEL_NUMBER]);
        break;
    default:
        break;
    }
    return true;
}

static bool read_locations(struct pprof_decoder *decoder, struct span list,
                           struct pprof_sample *sample, struct error *error)
{
    size_t depth = sample->depth;
    arrsetlen(decoder->locations, sample->first + MIN(depth + span_size(list), DEEPEST_STACK));
    for (uint64_t id; list.start < list.end; depth++) {
        if (!span_take_varint(&list, &id))
            return fail_sample(error);
        if (depth == DEEPEST_STACK)
            return error_set(error, "decoding a sample takes over %d MiB, which is the limit",
                             SAMPLE_BUDGET_MIB);
        if (!pprof_tables_resolve(decoder->tables->locations, "location", id,
                                  &decoder->locations[sample->first + depth], error))
            return false;
    }
    sample->depth = depth;
    arrsetlen(decoder->locations, sample->first + depth);
    return true;
}

static bool read_values(const struct pprof_decoder *decoder, struct span list,
                        struct pprof_sample *sample, struct error *error)
{
    for (uint64_t value; list.start < list.end; sample->value_count++) {
        if (!span_take_varint(&list, &value))
            return fail_sample(error);
        if (sample->value_count == decoder->weight_column)
            sample->value = (int64_t)value;
        if (sample->value_count == decoder->count_column)
            sample->count = (int64_t)value;
    }
    return true;
}

/* Any field but a label. */
static bool read_other(struct pprof_decoder *decoder, const struct wire_field *field,
                       struct pprof_sample *sample, struct error *error)
{
    if (field->id > SAMPLE_VALUE)
        return true;
    if (!wire_is_varying(field))
        return fail_sample(error);
    return field->id == SAMPLE_LOCATION ? read_locations(decoder, field->bytes, sample, error)
                                        : read_values(decoder, field->bytes, sample, error);
}

/* Reads a sample from its first label on. Writers put the labels last, but need not. */
static bool read_labels(struct pprof_decoder *decoder, struct span fields,
                        struct pprof_sample *sample, struct error *error)
{
    size_t size = span_size(fields);
    struct pprof_cached_labels *known =
        &decoder->known[hash_bytes(fields.start, size) % COUNT_OF(decoder->known)];
    if (span_size(known->bytes) == size && memcmp(known->bytes.start, fields.start, size) == 0) {
        sample->labels = known->labels;
        sample->locking = known->locking;
        return true;
    }
    bool are_all_labels = true;
    struct wire_field field;
    for (struct span rest = fields; rest.start < rest.end;) {
        if (!wire_take_field(&rest, &field) ||
            (field.id == SAMPLE_LABEL && field.type != WIRE_BYTES))
            return fail_sample(error);
        are_all_labels &= field.id == SAMPLE_LABEL;
        if (!(field.id == SAMPLE_LABEL ? read_label(decoder, field.bytes, sample, error)
                                       : read_other(decoder, &field, sample, error)))
            return false;
    }
    if (are_all_labels && !sample->has_weight)
        *known = (struct pprof_cached_labels){fields, sample->labels, sample->locking};
    return true;
}

bool pprof_decode_sample(struct pprof_decoder *decoder, struct span message,
                         struct pprof_sample *sample, struct error *error)
{
    if (!decoder->words)
        decoder->words = memory_allocate(arrlenu(decoder->tables->file.entries[FILE_STRING]),
                                         sizeof *decoder->words);
    sample->first = arrlenu(decoder->locations);
    for (struct span rest = message; rest.start < rest.end; message = rest) {
        struct wire_field field;
        if (!wire_take_field(&rest, &field))
            return fail_sample(error);
        if (field.id == SAMPLE_LABEL)
            break;
        if (!read_other(decoder, &field, sample, error))
            return false;
    }
    if (span_size(message) && !read_labels(decoder, message, sample, error))
        return false;
    size_t types = arrlenu(decoder->tables->file.entries[FILE_TYPE]);
    return sample->value_count == types ||
           error_set(error, "it is damaged: a sample has %zu values for %zu types",
                     sample->value_count, types);
}

void pprof_decoder_clear(struct pprof_decoder *decoder)
{
    arrfree(decoder->locations);
    free(decoder->words);
}
