#include "profile/formats/text_survey.h"

#include <sys/param.h>

#include "base/array.h"
#include "profile/formats/backtraces.h"
#include "profile/formats/perf_script.h"
#include "profile/formats/text_lines.h"

enum { ENOUGH_LINES = 32, MOST_BYTES = 4 << 20, LONGEST_LINE = 4096 };

/* The marks of other kinds come early, and are slow to look for. */
enum { FOREIGN_LINES = 200, LONGEST_FOREIGN_LINE = 200 };

static const struct text_format formats[] = {
    {backtraces_recognises, backtraces_read, false},
    {perf_script_recognises, perf_script_read, true},
};

struct votes {
    size_t lines, folded, formats[COUNT_OF(formats)];
    size_t most; /* that any of those has */
    const struct foreign_text *foreign;
    bool is_foreign; /* that came before any frames, and explains them */
};

static void vote(struct votes *votes, const char *start, const char *end)
{
    if (folded_recognises(start, end)) {
        votes->folded++;
        votes->most = MAX(votes->most, votes->folded);
        return;
    }
    char copy[LONGEST_LINE + 1];
    char *line =
        text_line_trim(copy, mempcpy(copy, start, MIN((size_t)(end - start), LONGEST_LINE)));
    if (!*line)
        return;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i].recognises(line)) {
            votes->formats[i]++;
            votes->most = MAX(votes->most, votes->formats[i]);
            return;
        }
    }
    if (votes->foreign || votes->lines++ >= FOREIGN_LINES)
        return;
    line[strnlen(line, LONGEST_FOREIGN_LINE)] = '\0';
    votes->foreign = foreign_find_text(line);
    votes->is_foreign = votes->foreign && votes->foreign->has_frames && !votes->most;
}

bool text_survey_take(struct input_stream *input, struct text_survey *survey, struct error *error)
{
    struct votes votes = {0};
    for (size_t start = 0, end = 0; votes.most < ENOUGH_LINES;) {
        size_t size = arrlenu(input->bytes);
        while (end < size && input->bytes[end] != '\n' && input->bytes[end] != '\r')
            end++;
        if (end < size) {
            vote(&votes, input->bytes + start, input->bytes + end);
            start = ++end;
        } else if (input->has_ended || size >= MOST_BYTES) {
            vote(&votes, input->bytes + start, input->bytes + end);
            break;
        } else if (!input_stream_read_more(input, error)) {
            return false;
        }
    }
    *survey = (struct text_survey){.foreign = votes.foreign};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (votes.formats[i] == votes.most && votes.most > votes.folded && !votes.is_foreign)
            survey->format = &formats[i];
    return true;
}
