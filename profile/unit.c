#include "profile/unit.h"

#include <math.h>
#include <strings.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "base/size.h"
#include "base/text.h"

/* The first row of a kind has its name. */
static const struct {
    const char *spellings[3];
    enum unit_kind kind;
    int64_t scale;
} known[] = {
    {{"nanoseconds", "nanosecond", "ns"}, UNIT_NANOSECONDS, 1},
    {{"microseconds", "microsecond", "us"}, UNIT_NANOSECONDS, MICROSECOND},
    {{"milliseconds", "millisecond", "ms"}, UNIT_NANOSECONDS, MILLISECOND},
    {{"seconds", "second", "s"}, UNIT_NANOSECONDS, SECOND},
    {{"bytes", "byte", "b"}, UNIT_BYTES, 1},
    {{"kilobytes", "kilobyte", "kb"}, UNIT_BYTES, KIBIBYTE},
    {{"megabytes", "megabyte", "mb"}, UNIT_BYTES, MEBIBYTE},
    {{"gigabytes", "gigabyte", "gb"}, UNIT_BYTES, GIBIBYTE},
    {{"count", "counts", ""}, UNIT_COUNT, 1},
};

/* Cleaning can make one byte three. */
static void copy_word(char word[UNIT_WORD_SIZE], const char *text)
{
    SCOPED(pointer_free) char *start = memory_format("%.*s", (UNIT_WORD_SIZE - 1) / 3, text);
    SCOPED(pointer_free) char *clean = text_clean(start);
    snprintf(word, UNIT_WORD_SIZE, "%s", clean);
}

struct unit unit_create(const char *quantity, const char *name, double *scale)
{
    struct unit unit = {.kind = UNIT_OTHER};
    double factor = 1;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        for (size_t j = 0; j < COUNT_OF(known[i].spellings); j++) {
            if (strcasecmp(name, known[i].spellings[j]) == 0) {
                unit.kind = known[i].kind;
                factor = (double)known[i].scale;
            }
        }
    }
    for (size_t i = COUNT_OF(known); i-- > 0;)
        if (known[i].kind == unit.kind)
            name = known[i].spellings[0];
    if (scale)
        *scale = factor;
    if (unit.kind == UNIT_COUNT &&
        (!*quantity || strcmp(quantity, "samples") == 0 || strcmp(quantity, "sample") == 0))
        return (struct unit){0};
    copy_word(unit.quantity, quantity);
    copy_word(unit.name, name);
    return unit;
}

struct unit unit_of_cpu_time(void)
{
    return (struct unit){UNIT_NANOSECONDS, "cpu", "nanoseconds"};
}

bool unit_is_thread_time(const struct unit *unit)
{
    return unit->kind == UNIT_NANOSECONDS &&
           (strcmp(unit->quantity, "cpu") == 0 || strcmp(unit->quantity, "wall") == 0);
}

bool unit_equals(const struct unit *left, const struct unit *right)
{
    return strcmp(left->quantity, right->quantity) == 0 && strcmp(left->name, right->name) == 0;
}

const char *unit_noun(const struct unit *unit)
{
    if (unit->kind != UNIT_COUNT)
        return unit->kind ? unit->name : "samples";
    /* Go's one sample type that is not a plural already. */
    return strcmp(unit->quantity, "goroutine") == 0 ? "goroutines" : unit->quantity;
}

struct unit_text unit_show(const struct unit *unit, double amount)
{
    struct unit_text shown;
    bool fits = amount >= 0 && amount < 0x1p62;
    if (unit->kind == UNIT_NANOSECONDS && amount < MICROSECOND)
        snprintf(shown.text, sizeof shown.text, "%.0f ns", amount);
    else if (unit->kind == UNIT_NANOSECONDS && fits)
        snprintf(shown.text, sizeof shown.text, "%s", duration_show(llround(amount)).text);
    else if (unit->kind == UNIT_BYTES && fits)
        snprintf(shown.text, sizeof shown.text, "%s", size_show(llround(amount)).text);
    else
        snprintf(shown.text, sizeof shown.text, "%.15g %s", round(amount * 100) / 100,
                 unit_noun(unit));
    return shown;
}

static struct unit_text add_quantity(const struct unit *unit, struct unit_text shown)
{
    size_t size = strlen(shown.text);
    if (unit->kind != UNIT_COUNT && *unit->quantity && strcmp(unit->quantity, unit->name) != 0)
        snprintf(shown.text + size, sizeof shown.text - size, " of %s%s", unit->quantity,
                 unit_is_thread_time(unit) ? " time" : "");
    return shown;
}

struct unit_text unit_show_fully(const struct unit *unit, double amount)
{
    return add_quantity(unit, unit_show(unit, amount));
}

struct unit_text unit_describe(const struct unit *unit)
{
    struct unit_text shown;
    snprintf(shown.text, sizeof shown.text, "%s", unit_noun(unit));
    return add_quantity(unit, shown);
}
