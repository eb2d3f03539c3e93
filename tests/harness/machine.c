#include "tests/harness/machine.h"

#include <ftw.h>
#include <mntent.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/scope.h"
#include "tests/harness/require.h"
#include "tests/harness/test.h"

#define UNSHARE "unshare --pid --fork --mount-proc --net --kill-child"

static struct child holder;
static const char *prefix;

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

/* NULL if there is no mount for it. The caller frees it. */
static char *cgroup_of(pid_t runner)
{
    SCOPED(stream_close) FILE *mounts = fopen("/proc/mounts", "re");
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
        if (strcmp(mount->mnt_type, "cgroup2") == 0)
            return memory_format("%s/stacktap-test-%d", mount->mnt_dir, runner);
    return NULL;
}

static int remove_folder(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)place;
    if (type == FTW_DP)
        rmdir(path);
    return 0;
}

bool machine_remove_cgroups(pid_t runner)
{
    SCOPED(pointer_free) char *own = cgroup_of(runner);
    /* A cgroup is busy until its killed processes have gone. */
    for (int64_t deadline = clock_now() + 10 * SECOND; own && clock_now() < deadline;) {
        nftw(own, remove_folder, 16, FTW_DEPTH | FTW_PHYS);
        if (access(own, F_OK) != 0)
            return true;
        usleep(10000);
    }
    return !own;
}

void machine_end(void)
{
    kill(holder.pid, SIGKILL);
    child_finish(&holder);
    ck_assert_msg(machine_remove_cgroups(getppid()), "the machine's cgroups are still in use");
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
    const char *own = test_keep(cgroup_of(getppid()));
    if (!own || run("mkdir -p '%s/%s'", own, cgroup).status != 0)
        test_skip("no cgroup can be made here");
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
