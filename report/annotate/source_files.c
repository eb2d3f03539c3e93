#include "report/annotate/source_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/regular_file.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/utf8.h"

enum { LARGEST_FILE = 32 << 20, MOST_HELD = 256 << 20, LONGEST_LINE = 400, TAB_WIDTH = 8 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct source_file {
    char *bytes;
    uint32_t *starts; /* array: where each line begins */
};

/* Under each directory, tries /a/b/c.c as a/b/c.c, then b/c.c, then c.c. */
static int open_source(const struct source_files *sources, const char *path)
{
    if (strlen(path) >= PATH_MAX)
        return -1;
    for (const char *rest = path; *(rest += strspn(rest, "/")); rest += strcspn(rest, "/")) {
        array_each(directory, sources->directories) {
            SCOPED(pointer_free) char *moved = memory_format("%s/%s", *directory, rest);
            int fd = regular_file_open(AT_FDCWD, moved);
            if (fd >= 0)
                return fd;
        }
    }
    return regular_file_open(AT_FDCWD, path);
}

/* As for a compiler, a line ends in LF, CRLF or CR. */
static void index_lines(struct source_file *file)
{
    const char *at = file->bytes;
    if (strncmp(at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        at += strlen(BYTE_ORDER_MARK);
    while (*at) {
        arrput(file->starts, (uint32_t)(at - file->bytes));
        at += strcspn(at, "\r\n");
        at += *at == '\r';
        at += *at == '\n';
    }
}

/* Gives what the user should know about the file, or NULL. */
static const char *load(struct source_files *sources, const char *path, struct source_file *file)
{
    SCOPED(fd_close) int fd = open_source(sources, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return "is missing, unreadable or no regular file, so only its line numbers are shown; "
               "name the folder that holds it with --source-dir DIR";
    size_t size = (size_t)status.st_size;
    if (size > LARGEST_FILE)
        return "is larger than 32 MiB, so only its line numbers are shown";
    if (sources->bytes_held + size > MOST_HELD)
        return "would pass the limit of 256 MiB of source; ask for fewer functions";

    /* Read no more than st_size: it is 0 for files of /proc, some of which have side effects. */
    file->bytes = memory_allocate(size + 1, 1);
    sources->bytes_held += size;
    if (!size || read(fd, file->bytes, size) != (ssize_t)size || strlen(file->bytes) != size)
        return "is empty, binary or UTF-16, so only its line numbers are shown; name a folder "
               "with a UTF-8 copy with --source-dir DIR";
    index_lines(file);
    sources->bytes_held += arrlenu(file->starts) * sizeof *file->starts;

    struct timespec recorded = duration_to_timespec(sources->recorded);
    int order = status.st_mtim.tv_sec != recorded.tv_sec
                    ? COMPARE(status.st_mtim.tv_sec, recorded.tv_sec)
                    : COMPARE(status.st_mtim.tv_nsec, recorded.tv_nsec);
    if (sources->recorded && order > 0)
        return "is newer than the profile, so its lines may have moved; name a folder with the "
               "version that was built with --source-dir DIR";
    return NULL;
}

static const struct source_file *find_file(struct source_files *sources, const char *path)
{
    uint32_t id = interner_add(&sources->paths, path, strlen(path));
    if (id == arrlenu(sources->files)) {
        struct source_file file = {0};
        const char *problem = load(sources, path, &file);
        SCOPED(pointer_free) char *shown = text_clean(path);
        if (problem)
            warner_say(sources->warner, "the source file %s %s", shown, problem);
        arrput(sources->files, file);
    }
    return &sources->files[id];
}

char *source_files_line(struct source_files *sources, const char *path, uint32_t line)
{
    if (!*path || !line)
        return NULL;
    const struct source_file *file = find_file(sources, path);
    if (line > arrlenu(file->starts))
        return NULL;

    char text[LONGEST_LINE + TAB_WIDTH + sizeof "..."];
    size_t length = 0, column = 0;
    const char *at = file->bytes + file->starts[line - 1];
    for (; !strchr("\r\n", *at) && length < LONGEST_LINE; at++) {
        size_t width = *at == '\t' ? TAB_WIDTH - column % TAB_WIDTH : 1;
        memset(text + length, *at == '\t' || *at == '\f' ? ' ' : *at, width);
        length += width;
        column += utf8_continues(*at) ? 0 : width;
    }
    snprintf(text + length, sizeof text - length, "%s", strchr("\r\n", *at) ? "" : "...");
    return text_clean(text);
}

void source_files_clear(struct source_files *sources)
{
    array_each(file, sources->files) {
        free(file->bytes);
        arrfree(file->starts);
    }
    arrfree(sources->files);
    interner_clear(&sources->paths);
}
