#include "report/annotate/source_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/parse_worker.h"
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
            struct file_place place = file_place_named("the source folder %s", *directory);
            int fd = parse_child_visit(&place) ? regular_file_open(AT_FDCWD, moved) : -1;
            if (fd >= 0)
                return fd;
        }
    }
    struct file_place place = file_place_named("a folder that holds source files");
    return parse_child_visit(&place) ? regular_file_open(AT_FDCWD, path) : -1;
}

struct job {
    const struct source_files *sources;
    const char *path;
    int fd; /* in the worker */
};

static void open_file(void *context)
{
    struct job *job = context;
    job->fd = open_source(job->sources, job->path);
}

/* Its size, whether it is newer than the profile, and its bytes; or nothing. */
static bool answer(void *context, const void *question, size_t asked, FILE *out)
{
    (void)question, (void)asked;
    const struct job *job = context;
    struct stat status;
    if (job->fd < 0 || fstat(job->fd, &status) != 0)
        return true;
    struct timespec recorded = duration_to_timespec(job->sources->recorded);
    int order = COMPARE(status.st_mtim.tv_sec, recorded.tv_sec)
                    ?: COMPARE(status.st_mtim.tv_nsec, recorded.tv_nsec);
    message_put_number(out, (uint64_t)status.st_size);
    message_put_number(out, job->sources->recorded && order > 0);

    /* Read no more than st_size: it is 0 for files of /proc, some of which have side effects. */
    size_t size = status.st_size <= LARGEST_FILE ? (size_t)status.st_size : 0;
    SCOPED(pointer_free) char *bytes = memory_allocate(size, 1);
    if (size && read(job->fd, bytes, size) == (ssize_t)size)
        fwrite(bytes, 1, size, out);
    return true;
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
    struct job job = {sources, path, -1};
    struct parse_job work = {open_file,
                             NULL,
                             answer,
                             &job,
                             .place = file_place_named("%s", path),
                             .largest_answer = LARGEST_FILE + 2 * sizeof(uint64_t),
                             .warner = sources->warner};
    SCOPED(parse_worker_stop) struct parse_worker worker = {0};
    parse_worker_ask(&worker, &work, NULL, 0);
    struct message *message = &worker.answer;
    size_t size = message_number(message, SIZE_MAX);
    bool is_newer = message_number(message, true);
    if (message->is_malformed)
        return "is missing, unreadable or no regular file, so only its line numbers are shown; "
               "name the folder that holds it with --source-dir DIR";
    if (size > LARGEST_FILE)
        return "is larger than 32 MiB, so only its line numbers are shown";
    if (sources->bytes_held + size > MOST_HELD)
        return "would pass the limit of 256 MiB of source; ask for fewer functions";

    if (!size || (size_t)(message->end - message->at) != size || memchr(message->at, 0, size))
        return "is empty, binary or UTF-16, so only its line numbers are shown; name a folder "
               "with a UTF-8 copy with --source-dir DIR";
    file->bytes = memcpy(memory_allocate(size + 1, 1), message->at, size);
    index_lines(file);
    sources->bytes_held += size + arrlenu(file->starts) * sizeof *file->starts;
    if (is_newer)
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
