#include "symbolize/name_cache.h"

#include <fcntl.h>
#include <signal.h>

#include "base/duration.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

enum { ADDRESSES = 600 }; /* more than a worker is asked at once */

static struct module *open_program(void)
{
    return module_create(open(test_built("stacktap"), O_RDONLY | O_CLOEXEC), "stacktap");
}

static void describe(void *context, size_t index, const struct named_frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fprintf(context, "%zu %s %s:%u\n", index, frames[i].name,
                frames[i].file ? frames[i].file : "", frames[i].line);
}

static char *names_of(struct name_cache *cache, struct module *module, size_t count)
{
    struct module_code code = module_code(module);
    struct file_address addresses[ADDRESSES];
    for (size_t i = 0; i < count; i++)
        addresses[i].value = code.start.value + i * (code.end.value - code.start.value) / ADDRESSES;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    name_cache_find(cache, module, NULL, addresses, count, describe, out);
    fclose(out);
    return test_keep(text);
}

static pid_t only_worker(void)
{
    char *workers = run_ok("pgrep -P %d -x $(cat /proc/%d/comm)", getpid(), getpid()).out;
    pid_t pid = (pid_t)strtol(workers, &workers, 10);
    ck_assert_str_eq(workers, "\n");
    return pid;
}

TEST(each_address_is_looked_up_once_by_a_worker_that_stays)
{
    struct module *module = open_program();
    OWNED(name_cache) *cache = name_cache_create(3600 * SECOND);
    names_of(cache, module, 10);
    pid_t worker = only_worker();
    char *truth = names_of(NULL, module, ADDRESSES);
    for (int window = 0; window < 2; window++) {
        name_cache_sweep(cache);
        ck_assert(strcmp(names_of(cache, module, ADDRESSES), truth) == 0);
        ck_assert_uint_eq(name_cache_stats(cache).lookups, ADDRESSES);
    }
    ck_assert_int_eq(only_worker(), worker);
    module_release(module);
}

TEST(a_dead_worker_costs_no_names)
{
    struct module *module = open_program();
    OWNED(name_cache) *cache = name_cache_create(3600 * SECOND);
    names_of(cache, module, 10);
    kill(only_worker(), SIGKILL);
    ck_assert(strcmp(names_of(cache, module, 100), names_of(NULL, module, 100)) == 0);
    module_release(module);
}

TEST(a_debug_file_that_is_written_over_lends_no_false_names)
{
    run_ok("for name in one two; do echo 'int main(void) { return 0; }' >$name.c && "
           "cc -g $name.c -o $name && objcopy --only-keep-debug $name $name.debug; done && "
           "strip -g one && objcopy --add-gnu-debuglink=one.debug one");
    const char *path = test_keep(realpath("one", NULL));
    struct module *module = module_create(open(path, O_RDONLY | O_CLOEXEC), path);
    OWNED(name_cache) *cache = name_cache_create(3600 * SECOND);
    ck_assert_ptr_nonnull(strstr(names_of(NULL, module, ADDRESSES), "one.c:1"));
    names_of(cache, module, ADDRESSES / 2); /* main() comes later */
    run_ok("cp two.debug one.debug && touch -d tomorrow one.debug");
    char *names = names_of(cache, module, ADDRESSES);
    ck_assert_ptr_nonnull(strstr(names, " main "));
    ck_assert_ptr_null(strstr(names, "two.c"));
    module_release(module);
}

TEST(an_unused_module_is_closed)
{
    struct module *module = open_program();
    int fd = module_descriptor(module);
    OWNED(name_cache) *cache = name_cache_create(0);
    names_of(cache, module, 1);
    module_release(module);
    name_cache_sweep(cache);
    ck_assert_uint_eq(name_cache_stats(cache).workers, 0);
    ck_assert_int_ge(fcntl(fd, F_GETFD), 0);
    name_cache_sweep(cache);
    ck_assert_uint_eq(name_cache_stats(cache).modules, 0);
    ck_assert_int_lt(fcntl(fd, F_GETFD), 0);
}

TEST(the_same_file_opened_again_needs_no_new_worker)
{
    OWNED(name_cache) *cache = name_cache_create(3600 * SECOND);
    for (int restart = 0; restart < 3; restart++) {
        struct module *module = open_program();
        names_of(cache, module, 10);
        module_release(module);
    }
    ck_assert_uint_eq(name_cache_stats(cache).lookups, 10);
    ck_assert_uint_eq(name_cache_stats(cache).workers, 1);
}
