#include "cli/top/notices.h"

#include <fcntl.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"

enum { MOST_LINES = 1000 };

struct notices notices_divert(void)
{
    struct notices notices = {0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return notices;
    notices.real_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    notices.held = notices.real_fd < 0 ? NULL : fdopen(ends[0], "r");
    if (notices.held)
        dup2(ends[1], STDERR_FILENO);
    else
        close(ends[0]);
    close(ends[1]);
    return notices;
}

static void collect(struct notices *notices)
{
    if (!notices->held)
        return;
    clearerr(notices->held);
    for (char line[4096]; fgets(line, sizeof line, notices->held);) {
        line[strcspn(line, "\n")] = '\0';
        SCOPED(pointer_free) char *clean = text_clean(line);
        if (interner_count(&notices->lines) < MOST_LINES)
            interner_add(&notices->lines, clean, strlen(clean));
    }
}

const char *notices_latest(struct notices *notices)
{
    collect(notices);
    size_t count = interner_count(&notices->lines);
    return count ? notices->lines.entries[count - 1].bytes : NULL;
}

void notices_print(struct notices *notices)
{
    collect(notices);
    while (notices->printed < interner_count(&notices->lines))
        dprintf(notices->real_fd, "%s\n",
                (const char *)notices->lines.entries[notices->printed++].bytes);
}

void notices_restore(struct notices *notices)
{
    if (!notices->held)
        return;
    notices_print(notices);
    dup2(notices->real_fd, STDERR_FILENO);
    close(notices->real_fd);
    fclose(TAKE(notices->held));
    interner_clear(&notices->lines);
}
