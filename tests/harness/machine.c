#include "tests/harness/machine.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "tests/harness/require.h"
#include "tests/harness/test.h"

#define UNSHARE "unshare --pid --fork --mount-proc --net --kill-child"

static struct child holder;
static const char *prefix, *own_cgroup;

void machine_start(const char *init)
{
    require_root();
    if (run(UNSHARE " true").status != 0)
        test_skip("no PID namespace can be made here");
    setenv("LINE", init ?: "sh -c 'echo; read line'", 1);
    holder = child_start(UNSHARE " sh -c \"ip link set lo up; exec $LINE\"");
    child_read_line(&holder);
    prefix = test_format("nsenter --target %d --pid --mount --net --wd",
                         (int)strtol(run_ok("pgrep -P %d", holder.pid).out, NULL, 10));
}

void machine_end(void)
{
    kill(holder.pid, SIGKILL);
    child_finish(&holder);
    if (own_cgroup)
        run_ok("until find %s -depth -type d -delete 2>/dev/null; do sleep 0.01; done", own_cgroup);
}

const char *machine_prefix(void)
{
    return prefix;
}

/* Through the environment, which needs no quoting. */
static const char *wrap(char *line)
{
    setenv("LINE", test_keep(line), 1);
    return test_format("%s sh -c \"$LINE\"", prefix);
}

struct result machine_run(const char *format, ...)
{
    return run("%s", wrap(MEMORY_FORMAT_REST(format)));
}

struct result machine_run_ok(const char *format, ...)
{
    return run_ok("%s", wrap(MEMORY_FORMAT_REST(format)));
}

struct child machine_child(const char *format, ...)
{
    return child_start("%s", wrap(MEMORY_FORMAT_REST(format)));
}

const char *machine_cgroup(const char *cgroup)
{
    const char *mount = run_ok("awk '$3 == \"cgroup2\" { printf $2; exit }' /proc/mounts").out;
    const char *own = test_format("%s/stacktap-test-%d", mount, getpid());
    if (!*mount || run("mkdir -p '%s/%s'", own, cgroup).status != 0)
        test_skip("no cgroup can be made here");
    own_cgroup = own;
    return test_format("%s/%s", own, cgroup);
}

struct machine_process machine_target(const char *cgroup, const char *command)
{
    const char *move =
        cgroup ? test_format("echo 0 >'%s/cgroup.procs'", machine_cgroup(cgroup)) : ":";
    struct machine_process process = {.child =
                                          machine_child("%s; echo $$; exec %s", move, command)};
    process.pid = (pid_t)strtol(child_read_line(&process.child), NULL, 10);
    child_read_line(&process.child);
    return process;
}
