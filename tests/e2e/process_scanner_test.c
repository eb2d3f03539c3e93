#include "target/live/process_scanner.h"

#include "base/array.h"
#include "tests/harness/daemons.h"

static pid_t start_grandchild(struct child *shell, const char *script)
{
    *shell = child_start("sh -c 'sh -c \"echo \\$\\$; %s\"; :'", script);
    return (pid_t)strtol(child_read_line(shell), NULL, 10);
}

static struct process_scanner scanner_for(const char *name)
{
    struct process_scanner scanner = {0};
    arrput(scanner.selectors, ((struct selector){SELECT_NAME, .text = memory_copy_text(name)}));
    return scanner;
}

TEST(a_scan_finds_a_new_process_at_once_and_takes_no_thread_for_one)
{
    const char *name = daemon_alias("life_events", "new");
    SCOPED(process_scanner_clear) struct process_scanner scanner = scanner_for(name);
    process_scanner_scan(&scanner);
    struct child shell;
    pid_t pid = start_grandchild(&shell, test_format("exec ./%s steady", name));
    child_read_line(&shell);
    process_scanner_scan(&scanner);
    ck_assert_uint_eq(arrlenu(scanner.matches), 1);
    ck_assert_int_eq(scanner.matches->pid, pid);
    child_finish(&shell);
    process_scanner_scan(&scanner);
    ck_assert_uint_eq(arrlenu(scanner.matches), 0);
}

TEST(a_scan_reads_few_of_many_old_processes_yet_finds_one_that_execs)
{
    enum { BYSTANDERS = 300 };
    const char *name = daemon_alias("server", "old");
    struct child bystanders = child_start(
        "sh -c 'exec 3<&0; for i in $(seq %d); do (read x <&3) & done; echo; wait'", BYSTANDERS);
    child_read_line(&bystanders);
    struct child shell;
    start_grandchild(&shell, test_format("read x; exec ./%s 1 0", name));
    SCOPED(process_scanner_clear) struct process_scanner scanner = scanner_for(name);
    process_scanner_scan(&scanner);
    size_t everyone = scanner.processes_read, fewest = everyone;
    ck_assert_uint_gt(everyone, BYSTANDERS);
    target_nudge(&shell);
    child_read_line(&shell);
    for (size_t count = 0; count < everyone / 4; count++) {
        process_scanner_scan(&scanner);
        fewest = scanner.processes_read < fewest ? scanner.processes_read : fewest;
    }
    ck_assert_uint_eq(arrlenu(scanner.matches), 1);
    ck_assert_uint_lt(fewest, 64);
    child_finish(&bystanders);
}
