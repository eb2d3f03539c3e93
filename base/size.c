#include "base/size.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define TEBIBYTE (1024 * GIBIBYTE)
#define LARGEST_TEBIBYTES 1024

static const struct unit {
    const char *spellings[3]; /* the first is shown */
    int64_t size;
} units[] = {
    {{"B", "", ""}, 1},
    {{"KiB", "K", "KB"}, KIBIBYTE},
    {{"MiB", "M", "MB"}, MEBIBYTE},
    {{"GiB", "G", "GB"}, GIBIBYTE},
    {{"TiB", "T", "TB"}, TEBIBYTE},
};

static const struct unit *unit_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (size_t j = 0; j < COUNT_OF(units[i].spellings); j++)
            if (strcasecmp(name, units[i].spellings[j]) == 0)
                return &units[i];
    return NULL;
}

bool size_parse(const char *text, int64_t *size, struct error *error)
{
    char *suffix;
    double number = strtod(text, &suffix);
    const struct unit *unit = unit_named(suffix);
    if (!unit || suffix == text || suffix != text + strspn(text, "0123456789."))
        return error_set(error, "'%s' is not a size; write it like 500K, 200M or 1G", text);
    double bytes = number * (double)unit->size;
    if (bytes < 1 || bytes > (double)(LARGEST_TEBIBYTES * TEBIBYTE))
        return error_set(error, "'%s' is out of range; give a size above 0 and up to %dT", text,
                         LARGEST_TEBIBYTES);
    *size = (int64_t)bytes;
    return true;
}

struct size_text size_show(int64_t size)
{
    const struct unit *unit = units;
    /* Choose the unit by the rounded value, so that there is no "1024 KiB". */
    while (unit + 1 < units + COUNT_OF(units) && size >= unit[1].size - unit->size / 2)
        unit++;
    double number = (double)size / (double)unit->size;
    struct size_text shown;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", unit > units && number < 9.95, number,
             unit->spellings[0]);
    return shown;
}
