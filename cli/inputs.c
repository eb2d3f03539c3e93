#include "cli/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "cli/cli.h"
#include "profile/formats/folded.h"

static bool read_input(const char *path, struct profile *profile, struct error *error)
{
    if (strcmp(path, "-") == 0)
        return folded_read(STDIN_FILENO, "standard input", profile, &cli_warner, error);
    SCOPED(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    return folded_read(fd, path, profile, &cli_warner, error);
}

struct profile *inputs_read(char *const *paths, size_t count, struct error *error)
{
    OWNED(profile) *profile = profile_create();
    if (count == 0 && !read_input("-", profile, error))
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!read_input(paths[i], profile, error))
            return NULL;
    return TAKE(profile);
}
