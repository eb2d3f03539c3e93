#include "store/entry.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/memory.h"

/* With these limits, in the year 2200 and at 31 years, no sum of two times overflows. */
#define LAST_SECOND INT64_C(7258118400)
#define MOST_DIGITS 12
#define MOST_MILLISECONDS INT64_C(999999999999)

/* How much of an overlong name is kept. With a checksum it fits even if every byte is escaped. */
#define KEPT_BYTES 80

static const char *const kind_names[ENTRY_KIND_COUNT] = {
    [ENTRY_WINDOW] = "window", [ENTRY_DEADLOCK] = "deadlock", [ENTRY_ABANDONED] = "abandoned",
    [ENTRY_STALL] = "stall",   [ENTRY_RESTART] = "restart",
};

const char *entry_kind_name(enum entry_kind kind)
{
    return kind_names[kind];
}

int entry_compare(const void *left_entry, const void *right_entry)
{
    const struct store_entry *left = left_entry, *right = right_entry;
    return COMPARE(left->time, right->time) ?: strcmp(left->target, right->target) ?: COMPARE(left->kind, right->kind) ?: COMPARE(left->is_json, right->is_json);
}

/* A leading dot would hide the folder or leave the store, and a dash would pass for an option. */
static bool is_plain(char byte, bool is_first)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || byte == '_' || (!is_first && strchr(".-", byte));
}

static bool encode(const char *target, struct entry_name *folder)
{
    size_t length = 0;
    for (const char *byte = target; *byte; byte++) {
        length += snprintf(folder->text + length, sizeof folder->text - length,
                           is_plain(*byte, byte == target) ? "%c" : "%%%02X", (unsigned char)*byte);
        if (length >= sizeof folder->text)
            return false;
    }
    return true;
}

struct entry_name entry_target_folder(const char *target)
{
    struct entry_name folder = {"unnamed"}, shortened;
    if (!encode(target, &folder)) {
        snprintf(shortened.text, sizeof shortened.text, "%.*s-%08lx", KEPT_BYTES, target,
                 crc32_z(0, (const Bytef *)target, strlen(target)));
        encode(shortened.text, &folder);
    }
    return folder;
}

static struct tm calendar_of(int64_t time)
{
    time_t seconds = time / SECOND;
    struct tm calendar = {0};
    gmtime_r(&seconds, &calendar);
    return calendar;
}

struct entry_name entry_day_folder(int64_t time)
{
    struct tm calendar = calendar_of(time);
    struct entry_name folder;
    strftime(folder.text, sizeof folder.text, "%Y-%m-%d", &calendar);
    return folder;
}

static int64_t milliseconds_of(int64_t length)
{
    int64_t count = length / MILLISECOND;
    return count < 0 ? 0 : count > MOST_MILLISECONDS ? MOST_MILLISECONDS : count;
}

struct entry_name entry_file(const struct store_entry *entry)
{
    struct tm calendar = calendar_of(entry->time);
    struct entry_name file;
    int length =
        snprintf(file.text, sizeof file.text, "%02d%02d%02d.%03dZ-", calendar.tm_hour,
                 calendar.tm_min, calendar.tm_sec, (int)(entry->time / MILLISECOND % 1000));
    if (entry->kind != ENTRY_WINDOW) {
        snprintf(file.text + length, sizeof file.text - length, "%s%s", kind_names[entry->kind],
                 !entry_kind_is_incident(entry->kind) ? ""
                 : entry->is_json                     ? ".json"
                                                      : ".txt");
        return file;
    }
    length += snprintf(file.text + length, sizeof file.text - length,
                       "span%" PRId64 "-cpu%" PRId64 "-wait%" PRId64, milliseconds_of(entry->span),
                       milliseconds_of(entry->cpu), milliseconds_of(entry->wait));
    if (entry->has_queued)
        length += snprintf(file.text + length, sizeof file.text - length, "-queued%" PRId64,
                           milliseconds_of(entry->queued));
    snprintf(file.text + length, sizeof file.text - length, ".pb.gz");
    return file;
}

char *entry_path(const struct store_entry *entry)
{
    return memory_format("%s/%s/%s", entry_target_folder(entry->target).text,
                         entry_day_folder(entry->time).text, entry_file(entry).text);
}

bool entry_parse_target_folder(const char *name, struct entry_name *target)
{
    size_t length = 0;
    for (const char *next = name; *next && length < NAME_MAX; next++) {
        char byte = *next;
        if (byte == '%' && next[1] && next[2]) {
            byte = (char)strtol((char[]){next[1], next[2], '\0'}, NULL, 16);
            next += 2;
        }
        target->text[length++] = byte;
    }
    target->text[length] = '\0';
    return strcmp(entry_target_folder(target->text).text, name) == 0;
}

bool entry_parse_day_folder(const char *name, int64_t *day)
{
    struct tm calendar = {0};
    time_t seconds = strptime(name, "%Y-%m-%d", &calendar) ? timegm(&calendar) : -1;
    if (seconds < 0 || seconds >= LAST_SECOND)
        return false;
    *day = seconds * SECOND;
    return strcmp(entry_day_folder(*day).text, name) == 0;
}

static bool take_word(const char **next, const char *word)
{
    size_t length = strlen(word);
    if (strncmp(*next, word, length) != 0)
        return false;
    *next += length;
    return true;
}

/* Adds a field of the time of day, which has exactly `digits`, to `time`. */
static bool take_field(const char **next, int digits, int limit, int64_t unit, int64_t *time)
{
    int number = 0;
    for (; digits > 0 && **next >= '0' && **next <= '9'; digits--)
        number = number * 10 + *(*next)++ - '0';
    *time += number * unit;
    return digits == 0 && number < limit;
}

static bool take_length(const char **next, const char *word, int64_t *length)
{
    size_t digits = take_word(next, word) ? strspn(*next, "0123456789") : 0;
    if (digits == 0 || digits > MOST_DIGITS || (digits > 1 && **next == '0'))
        return false;
    *length = strtoll(*next, NULL, 10) * MILLISECOND;
    *next += digits;
    return true;
}

bool entry_parse_file(const char *name, int64_t day, struct store_entry *entry)
{
    *entry = (struct store_entry){.target = entry->target, .time = day};
    if (!take_field(&name, 2, 24, HOUR, &entry->time) ||
        !take_field(&name, 2, 60, MINUTE, &entry->time) ||
        !take_field(&name, 2, 60, SECOND, &entry->time) || !take_word(&name, ".") ||
        !take_field(&name, 3, 1000, MILLISECOND, &entry->time) || !take_word(&name, "Z-"))
        return false;
    for (int kind = ENTRY_WINDOW + 1; kind < ENTRY_KIND_COUNT; kind++) {
        if (take_word(&name, kind_names[kind])) {
            entry->kind = kind;
            if (!entry_kind_is_incident(kind))
                return !*name;
            entry->is_json = strcmp(name, ".json") == 0;
            return entry->is_json || strcmp(name, ".txt") == 0;
        }
    }
    if (!take_length(&name, "span", &entry->span) || !take_length(&name, "-cpu", &entry->cpu) ||
        !take_length(&name, "-wait", &entry->wait))
        return false;
    entry->has_queued = *name == '-';
    return (!entry->has_queued || take_length(&name, "-queued", &entry->queued)) &&
           strcmp(name, ".pb.gz") == 0;
}
