#include "target/live/descriptor_budget.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/scope.h"

/* Left for modules however low the limit is. */
enum { MODULE_DESCRIPTORS = 64 };

bool descriptor_budget_allows(int fd)
{
    long limit = sysconf(_SC_OPEN_MAX);
    return fd >= 0 && fd < limit - limit / 4;
}

bool descriptor_budget_has_room(void)
{
    SCOPED(fd_close) int next = open("/", O_PATH | O_CLOEXEC);
    return descriptor_budget_allows(next);
}

struct descriptor_budget descriptor_budget_create(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    long most = sysconf(_SC_OPEN_MAX);
    return (struct descriptor_budget){MAX(0, most / 2 - MODULE_DESCRIPTORS), most / 8, 0};
}

void descriptor_budget_prepare(const struct descriptor_budget *budget, int task_directory)
{
    struct stat listing = {0}; /* it has a link for each thread */
    fstat(task_directory, &listing);
    long wanted = MIN(2 * (long)listing.st_nlink, MAX(0, budget->spare)) + MODULE_DESCRIPTORS;
    fd_close(&(int){fcntl(task_directory, F_DUPFD_CLOEXEC, task_directory + wanted)});
}
