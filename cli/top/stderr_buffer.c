#include "cli/top/stderr_buffer.h"

#include <fcntl.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"

enum { MOST_LINES = 1000 };

struct stderr_buffer stderr_buffer_start(void)
{
    struct stderr_buffer stderr_buffer = {0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return stderr_buffer;
    stderr_buffer.real_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    stderr_buffer.held = stderr_buffer.real_fd < 0 ? NULL : fdopen(ends[0], "r");
    if (stderr_buffer.held)
        dup2(ends[1], STDERR_FILENO);
    else
        close(ends[0]);
    close(ends[1]);
    return stderr_buffer;
}

static void collect(struct stderr_buffer *stderr_buffer)
{
    if (!stderr_buffer->held)
        return;
    clearerr(stderr_buffer->held);
    for (char line[4096]; fgets(line, sizeof line, stderr_buffer->held);) {
        line[strcspn(line, "\n")] = '\0';
        SCOPED(pointer_free) char *clean = text_clean(line);
        if (interner_count(&stderr_buffer->lines) < MOST_LINES)
            interner_add(&stderr_buffer->lines, clean, strlen(clean));
    }
}

const char *stderr_buffer_latest(struct stderr_buffer *stderr_buffer)
{
    collect(stderr_buffer);
    size_t count = interner_count(&stderr_buffer->lines);
    return count ? stderr_buffer->lines.entries[count - 1].bytes : NULL;
}

void stderr_buffer_dismiss(struct stderr_buffer *stderr_buffer)
{
    collect(stderr_buffer);
    interner_clear(&stderr_buffer->lines);
    stderr_buffer->lines = (struct interner){0};
    stderr_buffer->printed = 0;
}

void stderr_buffer_print(struct stderr_buffer *stderr_buffer)
{
    collect(stderr_buffer);
    while (stderr_buffer->printed < interner_count(&stderr_buffer->lines))
        dprintf(stderr_buffer->real_fd, "%s\n",
                (const char *)stderr_buffer->lines.entries[stderr_buffer->printed++].bytes);
}

void stderr_buffer_restore(struct stderr_buffer *stderr_buffer)
{
    if (!stderr_buffer->held)
        return;
    stderr_buffer_print(stderr_buffer);
    dup2(stderr_buffer->real_fd, STDERR_FILENO);
    close(stderr_buffer->real_fd);
    fclose(TAKE(stderr_buffer->held));
    interner_clear(&stderr_buffer->lines);
}
