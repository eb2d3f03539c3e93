#include "report/slow/diagnosis_text.h"

#include <math.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/size.h"
#include "base/text.h"

void diagnosis_text_write(FILE *stream, const struct finding *findings, bool colour)
{
    array_each(finding, findings)
        fprintf(stream, "%s%s%s\n  Next: %s\n", colour ? "\033[1m" : "", finding->text,
                colour ? "\033[0m" : "", finding->next);
    if (findings)
        fputc('\n', stream);
}

json_t *diagnosis_text_json(const struct finding *findings)
{
    json_t *list = json_array();
    array_each(finding, findings) {
        SCOPED(pointer_free)
        char *text = memory_format("%s Next: %s", finding->text, finding->next);
        json_array_append_new(list, json_pack("{ssssss}", "kind", finding->kind, "text", text,
                                              "next", finding->next));
    }
    return list;
}

static int64_t whole(double value)
{
    return llround(fmin(value, 0x1p62));
}

char *diagnosis_text_resources(const struct profile *profile)
{
    if (!profile->resources)
        return NULL;
    const double *first = profile->resources[0].values, *last = arrlast(profile->resources).values;
    char *text = memory_format("CPU %.2f s user, %.2f s system", last[RESOURCE_USER] / SECOND,
                               last[RESOURCE_SYSTEM] / SECOND);
    if (profile->event == EVENT_TIME && profile->has_queued)
        memory_append(&text, "; %.2f s queued", last[RESOURCE_QUEUED] / SECOND);
    if (last[RESOURCE_THROTTLED])
        memory_append(&text, "; %.2f s throttled", last[RESOURCE_THROTTLED] / SECOND);
    double faults = last[RESOURCE_MINOR_FAULTS] + last[RESOURCE_MAJOR_FAULTS];
    memory_append(&text, "; %.0f page fault%s", faults, text_plural(whole(faults)));
    if (last[RESOURCE_MAJOR_FAULTS] >= 1)
        memory_append(&text, " (%.0f major)", last[RESOURCE_MAJOR_FAULTS]);
    struct size_text from = size_show(whole(first[RESOURCE_RSS])),
                     to = size_show(whole(last[RESOURCE_RSS]));
    bool has_changed = first[RESOURCE_RSS] && strcmp(from.text, to.text) != 0;
    if (last[RESOURCE_RSS])
        memory_append(&text, "; memory %s%s%s", has_changed ? from.text : "",
                      has_changed ? " → " : "", to.text);
    return text;
}

static json_t *level_json(double bytes)
{
    return bytes ? json_integer(whole(bytes)) : json_null();
}

json_t *diagnosis_text_resources_json(const struct profile *profile)
{
    if (!profile->resources)
        return json_null();
    const double *first = profile->resources[0].values, *last = arrlast(profile->resources).values;
    return json_pack("{sfsfsosfsIsIsoso}", "user_seconds", last[RESOURCE_USER] / SECOND,
                     "system_seconds", last[RESOURCE_SYSTEM] / SECOND, "queued_seconds",
                     profile->event == EVENT_TIME && profile->has_queued
                         ? json_real(last[RESOURCE_QUEUED] / SECOND)
                         : json_null(),
                     "throttled_seconds", last[RESOURCE_THROTTLED] / SECOND, "minor_faults",
                     (json_int_t)whole(last[RESOURCE_MINOR_FAULTS]), "major_faults",
                     (json_int_t)whole(last[RESOURCE_MAJOR_FAULTS]), "rss_start_bytes",
                     level_json(first[RESOURCE_RSS]), "rss_end_bytes",
                     level_json(last[RESOURCE_RSS]));
}

void diagnosis_text_append_word(char **command, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    SCOPED(pointer_free) char *clean = text_clean(word);
    bool is_plain = *clean && !clean[strspn(clean, plain)];
    memory_append(command, "%s%s", *command ? " " : "", is_plain ? "" : "'");
    for (char *rest = clean, *part; (part = strsep(&rest, "'"));)
        memory_append(command, "%s%s", part, rest ? "'\\''" : is_plain ? "" : "'");
}
