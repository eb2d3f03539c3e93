#include <arpa/inet.h>
#include <fcntl.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/random.h"
#include "symbolize/debug_files/debug_files.h"
#include "symbolize/elf/elf_file.h"
#include "symbolize/elf/symbols.h"
#include "tests/harness/child.h"
#include "tests/harness/stripped.h"
#include "tests/harness/test.h"

#define NO_ID "-Wl,--build-id=none"
#define TREE_PATH(tree) "p=" tree "/.build-id/${id%${id#??}} && mkdir -p $p && p=$p/${id#??}.debug"

struct finding {
    bool has_symbol, has_dwarf;
    const char *warnings;
};

static bool symbols_name_the_function(Elf *elf)
{
    struct symbols *symbols = symbols_create(NULL, elf);
    const struct symbol *all;
    bool found = false;
    for (size_t i = symbols_all(symbols, &all); i-- > 0;)
        found |= strcmp(all[i].name, "hidden_wait") == 0;
    symbols_destroy(symbols);
    return found;
}

static bool dwarf_names_the_function(Dwarf *dwarf)
{
    Dwarf_Die top, die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;)
        for (int end = dwarf_child(&top, &die); !end; end = dwarf_siblingof(&die, &die))
            if (dwarf_diename(&die) && strcmp(dwarf_diename(&die), "hidden_wait") == 0)
                return true;
    return false;
}

/* Takes the module. The folder `given` is a --debug-dir, and `system` stands for the system's. */
static struct finding examine(struct module *module)
{
    setenv("STACKTAP_SYSTEM_DEBUG_DIR", "system", 1);
    struct finding finding = {.warnings = ""};
    struct warner warner = {test_note_warning, &finding.warnings};
    struct debug_search search = {.warner = &warner};
    arrput(search.directories, "given");
    module_open(module);
    struct debug_files *files = debug_files_create(module, &search);
    finding.has_symbol = symbols_name_the_function(debug_files_symbols(files));
    finding.has_dwarf = dwarf_names_the_function(debug_files_dwarf(files));
    debug_files_destroy(files);
    module_release(module);
    arrfree(search.directories);
    return finding;
}

static struct finding examine_app(void)
{
    return examine(module_create(open("bin/app", O_RDONLY), test_keep(realpath("bin/app", NULL))));
}

static void assert_whole(struct finding finding)
{
    ck_assert_str_eq(finding.warnings, "");
    ck_assert(finding.has_symbol);
    ck_assert(finding.has_dwarf);
}

static void assert_nothing(struct finding finding, const char *warning)
{
    assert_contains(finding.warnings, warning);
    ck_assert(!finding.has_symbol);
    ck_assert(!finding.has_dwarf);
}

static const struct {
    const char *flags, *command;
} places[] = {
    {"", "cp kept.debug bin"},
    {NO_ID, "cp kept.debug bin"},
    {"", "mkdir bin/.debug && cp kept.debug bin/.debug"},
    {"", TREE_PATH("system") " && cp kept.debug $p"},
    {"", TREE_PATH("given") " && cp kept.debug $p"},
    {NO_ID, "mkdir -p system$(pwd -P)/bin && cp kept.debug system$(pwd -P)/bin"},
    {"", "mkdir -p given$(pwd -P)/bin && cp full given$(pwd -P)/bin/app"},
    {NO_ID, "mkdir given && cp kept.debug given"},
    {"", "mkdir given && cp bin/app given && echo >given/notes && cp full given/any-name"},
    {"", "mkdir given && strip -g -o given/app full && cp kept.debug bin"},
    {"", "objcopy --compress-debug-sections=zlib kept.debug bin/kept.debug"},
    {"", "objcopy --compress-debug-sections=zlib-gnu kept.debug bin/kept.debug"},
    {"", "objcopy --compress-debug-sections=zstd kept.debug bin/kept.debug"},
};

TEST_EACH(debug_file_is_found_in_each_place_and_packing, COUNT_OF(places))
{
    const char *id = stripped_build(places[_i].flags);
    assert_nothing(examine_app(), "");
    run_ok("id=%s; %s", id, places[_i].command);
    assert_whole(examine_app());
}

TEST_EACH(file_of_another_build_is_warned_of_and_unused, 2)
{
    stripped_build(_i ? "-O2 " NO_ID : "-O2");
    run_ok("mv kept.debug bin");
    stripped_build(_i ? NO_ID : "");
    assert_nothing(examine_app(), _i ? "its checksum differs" : "its build id differs");
}

TEST(pipe_in_place_of_a_debug_file_is_not_opened)
{
    stripped_build("");
    run_ok("mkfifo bin/kept.debug");
    assert_nothing(examine_app(), "");
}

TEST(saved_module_is_found_by_its_build_id_alone)
{
    const char *id = stripped_build("");
    run_ok("mkdir given && mv kept.debug given/x");
    assert_whole(examine(module_create_saved("/gone/app", id)));

    struct module *same = module_create_saved("bin/app", id);
    struct module *other = module_create_saved("bin/app", "abcdef");
    struct module *odd = module_create_saved("bin/app", "../../x");
    ck_assert(module_is_readable(same) && !module_is_readable(other));
    ck_assert_str_eq(module_build_id(odd), "");
    module_release(same);
    module_release(other);
    module_release(odd);
}

TEST(links_in_a_targets_root_stay_inside_it)
{
    stripped_build("");
    run_ok("mkdir -p jail/app && ln -s $PWD/kept.debug jail/app/kept.debug");
    struct root *root = root_create(open("jail", O_PATH), "/");
    assert_nothing(examine(module_create_by_handle(open("bin/app", O_PATH), 0, "/app/x", root)),
                   "");
    run_ok("mkdir -p jail$PWD && cp kept.debug jail$PWD");
    assert_whole(examine(module_create_by_handle(open("bin/app", O_PATH), 0, "/app/x", root)));
    root_release(root);
}

static struct finding examine_with_mini(const char *command)
{
    run_ok("%s >mini.xz && objcopy -S --add-section .gnu_debugdata=mini.xz full bin/app", command);
    return examine_app();
}

TEST(mini_debug_info_gives_symbols_unless_damaged_or_too_large)
{
    stripped_build("");
    ck_assert(examine_with_mini("strip -g -o mini kept.debug && xz <mini").has_symbol);
    assert_nothing(examine_with_mini("xz <mini | head -c 200"), "damaged");
    assert_nothing(examine_with_mini("head -c 129M /dev/zero | xz -0"), "over 128 MiB");
}

static const char *const shared_places[] = {
    "mv common.debug bin/shared",
    "mkdir given && mv common.debug given/any-name",
    TREE_PATH("system") " && objcopy --compress-debug-sections=zstd common.debug $p",
};

TEST_EACH(shared_file_of_dwz_is_found_and_checked, COUNT_OF(shared_places))
{
    stripped_build("");
    run_ok("cp kept.debug twin && dwz -m common.debug -M shared/common.debug kept.debug twin && "
           "mv kept.debug bin && mkdir bin/shared && cp twin bin/shared/common.debug");
    struct finding finding = examine_app();
    ck_assert(finding.has_symbol && !finding.has_dwarf);
    assert_contains(finding.warnings, "its build id differs");
    assert_contains(finding.warnings, "needs the shared debug file");
    run_ok("rm bin/shared/*; id=$(readelf -n common.debug | awk '/Build ID/ {print $3}'); %s",
           shared_places[_i]);
    assert_whole(examine_app());
}

TEST(section_that_claims_a_huge_size_costs_only_the_dwarf)
{
    stripped_build("");
    run_ok("objcopy --compress-debug-sections=zlib kept.debug bin/kept.debug");
    SCOPED(fd_close) int fd = open("bin/kept.debug", O_RDWR);
    Elf *elf = elf_file_begin(fd);
    struct section info;
    ck_assert(elf_file_section(elf, ".debug_info", &info));
    elf_end(elf);
    Elf64_Chdr claim = {.ch_type = ELFCOMPRESS_ZLIB, .ch_size = UINT64_MAX};
    ck_assert_int_gt(pwrite(fd, &claim, sizeof claim, (off_t)info.header.sh_offset), 0);
    struct finding finding = examine_app();
    ck_assert(finding.has_symbol && !finding.has_dwarf);
    assert_contains(finding.warnings, "over 2 GiB");
}

TEST(damage_anywhere_in_a_debug_file_is_survived)
{
    stripped_build("");
    run_ok("objcopy --compress-debug-sections=zstd kept.debug bin/kept.debug");
    SCOPED(fd_close) int fd = open("bin/kept.debug", O_RDWR);
    uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END), seed = 4;
    int warned = 0;
    for (int round = 0; round < 1000; round++) {
        off_t at = (off_t)(random_next(&seed) % size);
        uint8_t old, bad = (uint8_t)random_next(&seed);
        ck_assert(pread(fd, &old, 1, at) == 1 && pwrite(fd, &bad, 1, at) == 1);
        warned += *examine_app().warnings != '\0';
        ck_assert(pwrite(fd, &old, 1, at) == 1);
    }
    ck_assert_int_gt(warned, 0);
    assert_whole(examine_app());
}

TEST(silent_server_is_given_up_on_once)
{
    SCOPED(fd_close) int server = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    ck_assert(!bind(server, (struct sockaddr *)&address, size) && !listen(server, 1) &&
              !getsockname(server, (struct sockaddr *)&address, &size));
    setenv("DEBUGINFOD_URLS", test_format("http://127.0.0.1:%d", ntohs(address.sin_port)), 1);
    setenv("DEBUGINFOD_CACHE_PATH", "cache", 1);
    setenv("no_proxy", "*", 1);

    struct error error;
    OWNED(debuginfod) *client = debuginfod_create(300 * MILLISECOND, &error);
    ck_assert_ptr_nonnull(client);
    struct finding finding = {.warnings = ""};
    struct warner warner = {test_note_warning, &finding.warnings};
    ck_assert_ptr_null(debuginfod_fetch(client, "abcdef", &warner));
    ck_assert_ptr_null(debuginfod_fetch(client, "123456", &warner));
    assert_contains(finding.warnings, "took over 300 ms");
    assert_lacks(finding.warnings, "123456");
}
