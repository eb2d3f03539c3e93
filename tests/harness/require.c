#include "tests/harness/require.h"

#include <unistd.h>

#include "sampler/capture/perf_event.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

void require_root(void)
{
    if (geteuid() != 0)
        test_skip("only root can act as another user");
}

void require_tool(const char *command)
{
    const char *name = test_format("%.*s", (int)strcspn(command, " "), command);
    if (run("command -v %s", name).status != 0)
        test_skip(test_format("%s is not installed", name));
}

void require_compiler(const char *command)
{
    const char *linker = strstr(command, "-fuse-ld=");
    require_tool(command);
    if (linker)
        require_tool(test_format("ld.%s", linker + strlen("-fuse-ld=")));
}

void require_x86_64(void)
{
#ifndef __x86_64__
    test_skip("it needs x86-64");
#endif
}

void require_perf(void)
{
    struct error error;
    struct perf_event *event = perf_event_create_anchor(&error);
    if (!event)
        test_skip(error.message);
    perf_event_destroy(event);
}
