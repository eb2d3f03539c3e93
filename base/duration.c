#include "base/duration.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define LONGEST_DAYS 36500

struct unit {
    const char *name;
    int64_t length;
};

bool duration_parse(const char *text, int64_t *duration, struct error *error)
{
    static const struct unit units[] = {
        {"", SECOND}, {"ms", MILLISECOND}, {"s", SECOND}, {"m", MINUTE}, {"h", HOUR}, {"d", DAY},
    };
    char *suffix;
    double number = strtod(text, &suffix);
    bool is_decimal = suffix > text && suffix == text + strspn(text, "0123456789.");
    for (size_t i = 0; is_decimal && i < COUNT_OF(units); i++) {
        if (strcmp(suffix, units[i].name) != 0)
            continue;
        double length = number * (double)units[i].length + 0.5;
        if (length < 1 || length > (double)(LONGEST_DAYS * DAY))
            return error_set(error, "'%s' is out of range; give a time above 0 and up to %dd", text,
                             LONGEST_DAYS);
        *duration = (int64_t)length;
        return true;
    }
    return error_set(error, "'%s' is not a time; write it like 500ms, 30s, 5m, 2h or 7d", text);
}

struct duration_text duration_show(int64_t duration)
{
    static const struct {
        int64_t below;
        struct unit unit;
    } scales[] = {
        {MILLISECOND, {"µs", MICROSECOND}}, {SECOND, {"ms", MILLISECOND}},
        {2 * MINUTE, {"s", SECOND}},        {2 * HOUR, {"min", MINUTE}},
        {INT64_MAX, {"h", HOUR}},
    };
    size_t i = 0;
    /* Choose the unit by the rounded value, so that there is no "1000 ms". */
    while (i + 1 < COUNT_OF(scales) && duration >= scales[i].below - scales[i].unit.length / 2)
        i++;
    const struct unit *unit = &scales[i].unit;
    double number = (double)duration / (double)unit->length;
    int decimals = number < 10 || (unit->length >= SECOND && number < 100);
    struct duration_text shown;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", decimals, number, unit->name);
    return shown;
}
