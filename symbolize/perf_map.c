#include "symbolize/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/sorted.h"
#include "base/text.h"

static const char byte_order_mark[] = "\xef\xbb\xbf";

struct line {
    uint64_t start, end;
    const char *name;
};

/* A range of addresses with one name. It ends where the next piece starts. */
struct piece {
    uint64_t start;
    const char *name; /* NULL in a gap */
};

struct perf_map {
    char *text;
    struct piece *pieces; /* array, by address */
};

/* Takes a number and the blanks that must follow it. */
static bool take_hex(char **text, uint64_t *number)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, text, 16);
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return errno == 0 && blanks;
}

static bool parse_line(char *text, struct line *line)
{
    uint64_t size;
    text[strcspn(text, "\r")] = '\0';
    text += strspn(text, " \t");
    if (!take_hex(&text, &line->start) || !take_hex(&text, &size))
        return false;
    line->end = line->start + size;
    line->name = text;
    return *text && line->end > line->start;
}

/* Stops at one line past the limit. */
static struct line *parse_lines(char *text, size_t size)
{
    struct line *lines = NULL;
    char *end = text + size;
    if (text_starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    while (text < end && arrlenu(lines) <= PERF_MAP_MOST_LINES) {
        char *newline = memchr(text, '\n', (size_t)(end - text));
        char *line_end = newline ? newline : end;
        *line_end = '\0';
        struct line line;
        if (parse_line(text, &line))
            arrput(lines, line);
        text = line_end + 1;
    }
    return lines;
}

DEFINE_ORDER(by_start, struct piece, start)

/* The first piece from `i` on that has no name yet. `skips[i]` pieces from i are known to have one;
 * searches compress these paths, as in union-find. */
static size_t first_unnamed(uint32_t *skips, size_t position)
{
    for (; skips[position]; position += skips[position])
        skips[position] += skips[position + skips[position]];
    return position;
}

/* Cuts the addresses at every line's ends. The last line then names its pieces first, and no piece
 * is visited twice, however the lines overlap. */
static struct piece *cut_into_pieces(const struct line *lines)
{
    struct piece *pieces = NULL;
    array_each(line, lines) {
        arrput(pieces, ((struct piece){line->start, NULL}));
        arrput(pieces, ((struct piece){line->end, NULL}));
    }
    if (!pieces)
        return NULL;
    array_sort(pieces, by_start);
    SCOPED(pointer_free) uint32_t *skips = memory_allocate(arrlenu(pieces), sizeof *skips);
    for (size_t i = arrlenu(lines); i-- > 0;) {
        size_t at = (size_t)(array_last_up_to(pieces, start, lines[i].start) - pieces);
        while (at = first_unnamed(skips, at), pieces[at].start < lines[i].end) {
            pieces[at].name = lines[i].name;
            skips[at] = 1;
        }
    }
    return pieces;
}

static void keep_wanted(struct line **lines, const struct file_address *wanted)
{
    size_t kept = 0;
    array_each(line, *lines) {
        const struct file_address *last = array_last_up_to(wanted, value, line->end - 1);
        if (last && last->value >= line->start)
            (*lines)[kept++] = *line;
    }
    arrsetlen(*lines, kept);
}

struct perf_map *perf_map_read(int fd, const struct file_address *wanted, struct error *error)
{
    struct stat status = {0};
    fstat(fd, &status);
    if (status.st_size > PERF_MAP_LARGEST_FILE) {
        error_format(error, "it is larger than %d MiB; restart the program for a shorter one",
                     PERF_MAP_LARGEST_FILE >> 20);
        return NULL;
    }
    OWNED(perf_map) *map = NEW(struct perf_map);
    map->text = memory_allocate((size_t)status.st_size + 1, 1);
    ssize_t got = pread(fd, map->text, (size_t)status.st_size, 0);
    SCOPED(array_free) struct line *lines = parse_lines(map->text, got > 0 ? (size_t)got : 0);
    if (arrlenu(lines) > PERF_MAP_MOST_LINES) {
        error_format(error, "it has more than %d lines; restart the program for a shorter one",
                     PERF_MAP_MOST_LINES);
        return NULL;
    }
    if (wanted)
        keep_wanted(&lines, wanted);
    map->pieces = cut_into_pieces(lines);
    return TAKE(map);
}

void perf_map_destroy(struct perf_map *map)
{
    arrfree(map->pieces);
    free(map->text);
    free(map);
}

const char *perf_map_find(const struct perf_map *map, uint64_t address)
{
    const struct piece *piece = array_last_up_to(map->pieces, start, address);
    return piece ? piece->name : NULL;
}
