#include "flamegraph/xml.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "flamegraph/columns.h"

static void write_escaped(FILE *stream, const char *clean, size_t size)
{
    static const char *const entities[256] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;"};
    for (size_t i = 0; i < size; i++) {
        const char *entity = entities[(unsigned char)clean[i]];
        if (entity)
            fputs(entity, stream);
        else
            putc_unlocked(clean[i], stream);
    }
}

void xml_write(FILE *stream, const char *text)
{
    size_t plain = 0;
    while (text[plain] >= ' ' && text[plain] <= '~')
        plain++;
    write_escaped(stream, text, plain);
    if (!text[plain])
        return;
    SCOPED(pointer_free) char *clean = text_clean(text + plain);
    write_escaped(stream, clean, strlen(clean));
}

void xml_write_fitted(FILE *stream, const char *clean, int room)
{
    bool is_cut = *columns_skip(clean, room) != '\0';
    write_escaped(stream, clean, (size_t)(columns_skip(clean, room - is_cut) - clean));
    if (is_cut)
        fputs("…", stream);
}

void xml_write_whole(FILE *stream, unsigned long number)
{
    char digits[20];
    size_t count = 0;
    do
        digits[count++] = (char)('0' + number % 10);
    while (number /= 10);
    while (count > 0)
        putc_unlocked(digits[--count], stream);
}

void xml_write_hundredths(FILE *stream, double number)
{
    double scaled = number * 100, whole = rint(scaled);
    /* Leave ties to printf: the multiplication may have rounded the number to one. */
    if (signbit(scaled) || !(scaled < 1e15) || fabs(scaled - whole) == 0.5) {
        fprintf(stream, "%.2f", number);
        return;
    }
    unsigned long hundredths = (unsigned long)whole;
    xml_write_whole(stream, hundredths / 100);
    putc_unlocked('.', stream);
    xml_write_whole(stream, hundredths / 10 % 10);
    xml_write_whole(stream, hundredths % 10);
}

void xml_write_cell(FILE *stream, char separator, double number)
{
    putc_unlocked(separator, stream);
    if (number >= 0 && number <= UINT32_MAX && number == (uint32_t)number)
        xml_write_whole(stream, (uint32_t)number);
    else
        fprintf(stream, "%.15g", number);
}

void xml_write_attribute(FILE *stream, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    putc_unlocked(' ', stream);
    fputs(name, stream);
    fputs("=\"", stream);
    xml_write(stream, value);
    putc_unlocked('"', stream);
}
