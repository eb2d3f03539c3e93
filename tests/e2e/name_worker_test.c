/* Naming through workers, where files, mounts and the machine's limits are against it. */
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/duration.h"
#include "symbolize/elf/elf_file.h"
#include "symbolize/name_cache.h"
#include "tests/harness/fuse_mount.h"
#include "tests/harness/stripped.h"
#include "tests/harness/test.h"

static const char *warnings = "";
static const struct warner warner = {test_note_warning, &warnings};

static void describe(void *text, size_t index, const struct named_frame *frames, size_t count)
{
    (void)index;
    for (size_t i = 0; i < count; i++)
        test_note_warning(text, frames[i].name);
}

static struct file_address address_of(const char *path, const char *symbol)
{
    const char *line = run_ok("nm %s | grep ' %s$'", path, symbol).out;
    return (struct file_address){strtoull(line, NULL, 16)};
}

static struct module *open_module(const char *path)
{
    const char *real_path = test_keep(realpath(path, NULL));
    return module_create_by_path(real_path, real_path);
}

static const char *name_of(struct name_cache *cache, struct module *module,
                           struct debug_search search, struct file_address address)
{
    const char *names = "";
    search.warner = &warner;
    name_cache_find(cache, module, &search, &address, 1, describe, &names);
    return names;
}

static const char inlining_source[] = "volatile int v;\n"
                                      "static inline void inner(void) { v = 1; }\n"
                                      "void outer(void) { inner(); v = 2; }\n";

static const char *const splitters[] = {"gcc -gdwarf-4", "gcc -gdwarf-5", "clang -g"};

TEST_EACH(split_dwarf_is_read_from_the_sandbox, COUNT_OF(splitters))
{
    test_write_file("a.c", inlining_source);
    run_ok(
        "%s -O2 -gsplit-dwarf -fcf-protection=none -c $PWD/a.c && cc -nostdlib -e outer a.o -o app",
        splitters[_i]);
    struct module *module = open_module("app");
    struct file_address address = address_of("app", "outer");
    ck_assert_str_eq(name_of(NULL, module, (struct debug_search){0}, address), "inner\nouter\n");
    run_ok("rm a.dwo && mkfifo a.dwo");
    ck_assert_str_eq(name_of(NULL, module, (struct debug_search){0}, address), "outer\n");
    ck_assert_str_eq(warnings, "");
    module_release(module);
}

/* A zstd frame of blocks that each repeat one byte, as a compressed section. */
static void write_bomb(const char *path, uint64_t size)
{
    enum { BLOCK = 128 << 10, REPEATED = 1 << 1, ZSTD = 2 };
    SCOPED(stream_close) FILE *out = fopen(path, "w");
    fwrite(&(Elf64_Chdr){.ch_type = ZSTD, .ch_size = size, .ch_addralign = 1}, sizeof(Elf64_Chdr),
           1, out);
    fwrite("\x28\xb5\x2f\xfd\x00\x38", 1, 6, out);
    for (uint64_t left = size / BLOCK; left > 0; left--)
        fwrite(&(uint32_t){BLOCK << 3 | REPEATED | (left == 1)}, sizeof(uint32_t), 1, out);
}

static void mark_as_compressed(const char *path, const char *name)
{
    SCOPED(fd_close) int fd = open(path, O_RDWR);
    Elf *elf = elf_file_begin(fd);
    struct section section;
    GElf_Ehdr header;
    ck_assert(elf_file_section(elf, name, &section) && gelf_getehdr(elf, &header));
    section.header.sh_flags |= SHF_COMPRESSED;
    off_t at = (off_t)(header.e_shoff + elf_ndxscn(section.handle) * header.e_shentsize);
    ck_assert_int_gt(pwrite(fd, &section.header, sizeof section.header, at), 0);
    elf_end(elf);
}

TEST_EACH(a_compression_bomb_stays_within_the_memory_limit, 2)
{
    stripped_build("");
    write_bomb("bomb", _i ? 3 * (uint64_t)PARSE_BASE_MEMORY : 1 << 20);
    run_ok("objcopy --update-section .debug_str=bomb full app");
    mark_as_compressed("app", ".debug_str");
    struct module *module = open_module("app");
    ck_assert_str_eq(name_of(NULL, module, (struct debug_search){0}, address_of("full", "main")),
                     "main\n");
    ck_assert_int_eq(count_occurrences(warnings, "not enough memory"), _i);
    ck_assert_int_eq(count_occurrences(warnings, "\n"), _i);
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    ck_assert_int_lt(usage.ru_maxrss, PARSE_BASE_MEMORY >> 10);
    module_release(module);
}

TEST(without_a_worker_names_are_offsets_and_are_not_remembered)
{
    stripped_build("");
    struct module *module = open_module("full");
    struct file_address address = address_of("full", "main");
    OWNED(name_cache) *cache = name_cache_create(HOUR);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, before.rlim_max});
    const char *first = name_of(cache, module, (struct debug_search){0}, address);
    setrlimit(RLIMIT_NOFILE, &before);
    assert_contains(first, "full+0x");
    ck_assert_str_eq(name_of(cache, module, (struct debug_search){0}, address), "main\n");
    module_release(module);
}

/* In a worker, since a filter cannot be taken off again. */
static void name_without_fork(void *address, FILE *out)
{
    struct module *module = module_create(open("full", O_RDONLY), "full");
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EAGAIN), SCMP_SYS(clone), 0);
    seccomp_load(filter);
    for (int i = 0; i < 2; i++)
        fputs(name_of(NULL, module, (struct debug_search){0}, *(struct file_address *)address),
              out);
    fprintf(out, "%s%c", warnings, 0);
}

TEST(if_fork_fails_nothing_is_parsed_and_the_cause_is_told_once)
{
    stripped_build("");
    struct file_address address = address_of("full", "main");
    SCOPED(worker_clear) struct worker worker = {0};
    ck_assert(worker_start(&worker, name_without_fork, &address) && worker_read(&worker, MINUTE));
    ck_assert_int_eq(count_occurrences(worker.output, "full+0x"), 2);
    ck_assert_int_eq(count_occurrences(worker.output, strerror(EAGAIN)), 1);
}

/* Each download of the mock takes over half of the limit, and more than a worker may sleep. */
TEST(the_time_limit_of_downloads_holds_across_workers)
{
    run_ok(
        "mkdir mock && printf '%%s\\n' '#!/bin/sh' '[ $1 = --version ] && exit' 'echo $2 >>asked' "
        "'echo \"No such file or directory\" >&2' 'exec sleep 1.3' >mock/debuginfod-find && "
        "chmod +x mock/*");
    setenv("PATH", test_format("mock:%s", getenv("PATH")), 1);
    setenv("DEBUGINFOD_URLS", "file:///nonexistent", 1);
    struct error error;
    OWNED(debuginfod) *client = debuginfod_create(2500 * MILLISECOND, &error);
    ck_assert_ptr_nonnull(client);
    for (int i = 0; i < 5; i++) {
        struct module *module = module_create_saved("/gone/app", test_format("abcde%d", i));
        ck_assert_str_eq(name_of(NULL, module, (struct debug_search){.debuginfod = client},
                                 (struct file_address){16}),
                         "app+0x10\n");
        module_release(module);
    }
    assert_contains(test_read_file("asked"), "abcde0");
    assert_lacks(test_read_file("asked"), "abcde2");
    ck_assert_int_eq(count_occurrences(warnings, "took over"), 1);
    ck_assert_int_eq(count_occurrences(warnings, "\n"), 1);
}

TEST(a_hung_debug_folder_costs_one_worker_and_no_other_names)
{
    struct child mount = fuse_mount_start();
    stripped_build("");
    run_ok("mv kept.debug bin");
    struct module *module = open_module("bin/app");
    struct file_address address = address_of("full", "main");
    SCOPED(array_free) const char **directories = NULL;
    arrput(directories, "mnt");
    fuse_mount_hang(&mount);
    for (int i = 0; i < 5; i++)
        ck_assert_str_eq(
            name_of(NULL, module, (struct debug_search){.directories = directories}, address),
            "main\n");
    ck_assert_int_eq(fuse_mount_count_waiting(&mount), 1);
    ck_assert_int_eq(count_occurrences(warnings, "the debug folder mnt does not answer"), 1);
    module_release(module);
}

TEST(a_debug_folder_that_is_hung_from_the_start_does_not_hang_the_command)
{
    struct child mount = fuse_mount_start();
    stripped_build("");
    fuse_mount_hang(&mount);
    struct result result = run_ok("stacktap record --debug-dir mnt/debug -o - -- sleep 0.2");
    assert_contains(result.err, "mnt/debug does not answer");
    assert_contains(result.out, "nanosleep");
}

static bool has_real_name(struct name_cache *cache, struct module *module,
                          struct file_address address)
{
    return strcmp(name_of(cache, module, (struct debug_search){0}, address), "main\n") == 0;
}

TEST(names_come_back_when_a_hung_mount_recovers)
{
    struct child mount = fuse_mount_start();
    stripped_build("");
    run_ok("cp full files");
    struct module *module = open_module("mnt/full");
    struct file_address address = address_of("full", "main");
    OWNED(name_cache) *cache = name_cache_create(HOUR);
    fuse_mount_hang(&mount);
    for (int i = 0; i < 5; i++)
        ck_assert(!has_real_name(cache, module, address));
    ck_assert_int_eq(fuse_mount_count_waiting(&mount), 1);
    fuse_mount_recover(&mount);
    while (!has_real_name(cache, module, address))
        usleep(1000);
    module_release(module);
}

TEST(a_dwo_file_on_a_hung_mount_costs_one_wait_and_only_inlined_calls)
{
    struct child mount = fuse_mount_start();
    test_write_file("a.c", inlining_source);
    run_ok("gcc -g -O2 -gsplit-dwarf -fcf-protection=none -fdebug-prefix-map=$PWD=$PWD/mnt -c "
           "$PWD/a.c && "
           "mv a.dwo files && cc -nostdlib -e outer a.o -o app");
    struct module *module = open_module("app");
    struct file_address address = address_of("app", "outer");
    ck_assert_str_eq(name_of(NULL, module, (struct debug_search){0}, address), "inner\nouter\n");
    fuse_mount_hang(&mount);
    for (int i = 0; i < 5; i++)
        ck_assert_str_eq(name_of(NULL, module, (struct debug_search){0}, address), "outer\n");
    ck_assert_int_eq(count_occurrences(warnings, ".dwo files does not answer"), 1);
    ck_assert_int_eq(count_occurrences(warnings, "\n"), 1);
    module_release(module);
}
