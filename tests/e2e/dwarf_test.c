/* Inlined calls and lines, on what real compilers make of tests/sources. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "base/array.h"
#include "base/random.h"
#include "base/text.h"
#include "symbolize/symbolizer.h"
#include "tests/harness/recording.h"
#include "tests/harness/require.h"

#define C_FILES " calls.c other_unit.c -o p"
#define CXX_FILES " calls.cc -o p"

enum { MOST_ADDRESSES = 3000 };

static void build(const char *command)
{
    run_ok("cp %s/* .", test_source("tests/sources"));
    struct result result = run("%s", command);
    if (result.status == 127)
        test_skip(result.err);
    ck_assert_msg(result.status == 0, "%s: %.2000s", command, result.err);
}

static struct symbolizer *symbolizer_of(const char *path)
{
    struct module *module = module_create(open(path, O_RDONLY | O_CLOEXEC), path);
    struct symbolizer *symbolizer = symbolizer_create(module, NULL);
    module_release(module);
    return symbolizer;
}

/* Instructions spread evenly over the file, without padding. They are also left in "addresses". */
static uint64_t *instructions_of(const char *path, int most)
{
    char *text = run_ok("objdump -d -j .text --no-show-raw-insn %s | grep -vE 'nop|int3|xchg' | "
                        "sed -n 's/^ *\\([0-9a-f]*\\):.*/0x\\1/p' >all && "
                        "sed -n \"1~$(($(wc -l <all) / %d + 1))p\" all | tee addresses",
                        path, most)
                     .out;
    uint64_t *addresses = NULL;
    for (uint64_t address; (address = strtoull(text, &text, 16));)
        arrput(addresses, address);
    ck_assert_uint_gt(arrlenu(addresses), 20);
    return addresses;
}

/* One row an address: "name@file:line+start_line" for each frame, outermost first, joined by ;. */
static char *chains_of(const char *path)
{
    OWNED(symbolizer) *symbolizer = symbolizer_of(path);
    SCOPED(array_free) uint64_t *addresses = instructions_of(path, INT_MAX);
    FILE *out = fopen("chains", "w");
    array_each(address, addresses) {
        const struct named_frame *frames = NULL;
        for (size_t i = symbolizer_find(symbolizer, (struct file_address){*address}, &frames);
             i-- > 0;)
            fprintf(out, "%s@%s:%u+%u%c", frames[i].name,
                    text_base_name(frames[i].file ? frames[i].file : ""), frames[i].line,
                    frames[i].start_line, i ? ';' : '\n');
    }
    fclose(out);
    return test_read_file("chains");
}

/* For each address, "file:line " for each frame, innermost first; "? " where there is no line. */
static char **places_by(const char *tool, const char *path)
{
    char *text = run_ok("%s -a -i -e %s <addresses | sed -E 's/ \\(discr.*//; s,.*/,,; "
                        "s/.*:[0?]$/?/; s/^0x.*/|/' | tr '\\n' ' '",
                        tool, path)
                     .out;
    char **places = NULL;
    strsep(&text, "|");
    while (text)
        arrput(places, strsep(&text, "|") + 1);
    return places;
}

static const char *place_of(const struct named_frame *frame, unsigned line)
{
    return line ? test_format("%s:%u ", text_base_name(frame->file), line) : "? ";
}

/* What follows `place` in `places`; NULL unless they start with it. */
static const char *after(const char *places, const char *place)
{
    return strncmp(places, place, strlen(place)) ? NULL : places + strlen(place);
}

/* The peers also show a function that gcc split as calling itself, from its first line. */
static bool places_match(const struct named_frame *frames, size_t count, const char *places)
{
    if (count == 0)
        return !*places;
    for (places = after(places, place_of(frames, frames->line)); places;
         places = frames->start_line ? after(places, place_of(frames, frames->start_line)) : NULL)
        if (places_match(frames + 1, count - 1, places))
            return true;
    return false;
}

/* binutils 2.40 misreads some DWARF 5 from both gcc and clang, so LLVM settles differences.
 * `reference` has the same code as `path`, in a form that both tools can read. */
static void assert_places_match(const char *path, const char *reference)
{
    require_tool("llvm-addr2line");
    OWNED(symbolizer) *symbolizer = symbolizer_of(path);
    SCOPED(array_free) uint64_t *addresses = instructions_of(path, MOST_ADDRESSES);
    SCOPED(array_free) char **binutils = places_by("addr2line", reference);
    SCOPED(array_free) char **llvm = places_by("llvm-addr2line", reference);
    ck_assert_uint_eq(arrlenu(binutils), arrlenu(addresses));
    ck_assert_uint_eq(arrlenu(llvm), arrlenu(addresses));
    size_t inlined = 0;
    for (size_t i = 0; i < arrlenu(addresses); i++) {
        const struct named_frame *frames = NULL;
        size_t count = symbolizer_find(symbolizer, (struct file_address){addresses[i]}, &frames);
        inlined += count > 1;
        ck_assert_msg(places_match(frames, count, binutils[i]) ||
                          places_match(frames, count, llvm[i]),
                      "0x%" PRIx64 ": ours %zu from %s, binutils %s, LLVM %s", addresses[i], count,
                      place_of(frames, frames->line), binutils[i], llvm[i]);
    }
    ck_assert_uint_gt(inlined, 0);
}

/* Each leaves the program in p. Where the peers can't read that, q is the same code. */
static const char *const c_builds[] = {
    "gcc -O2 -gdwarf-4" C_FILES,
    "gcc -O2 -gdwarf-5 -no-pie" C_FILES,
    "gcc -O2 -g -flto" C_FILES,
    "gcc -O2 -g -ffunction-sections -Wl,--gc-sections" C_FILES,
    "gcc -O2 -g" C_FILES " && mv p q && gcc -O2 -gdwarf-4 -gsplit-dwarf" C_FILES,
    "gcc -O2 -g" C_FILES " && mv p q && gcc -O2 -gdwarf-5 -gsplit-dwarf" C_FILES,
    "gcc -O2 -g" C_FILES " && cp p q && cp p twin && dwz -m shared -M $PWD/shared p twin",
    "clang -O2 -gdwarf-4" C_FILES,
    "clang -O2 -gdwarf-5" C_FILES,
    "clang -O2 -g -flto -fuse-ld=lld" C_FILES,
    "clang -O2 -g -gsplit-dwarf -c calls.c other_unit.c && clang calls.o other_unit.o -o p",
};

TEST_EACH(c_lines_and_inlined_calls_equal_addr2lines, COUNT_OF(c_builds))
{
    build(c_builds[_i]);
    const char *chains = chains_of("p");
    assert_contains(chains, "main@calls.c:31+25;middle@calls.h:15+13;innermost@calls.h:10+7\n");
    assert_contains(chains, "other_unit@other_unit.c:5+3;middle@calls.h:15+13;innermost@");
    assert_places_match("p", access("q", F_OK) ? "p" : "q");
}

static const char *const cxx_builds[] = {
    "g++ -O2 -g" CXX_FILES,
    "g++ -O2 -g -flto" CXX_FILES,
    "g++ -O2 -gdwarf-4" CXX_FILES " && cp p q && cp p twin && dwz -m shared -M $PWD/shared p twin",
    "clang++ -O2 -g" CXX_FILES,
};

TEST_EACH(cxx_names_are_qualified_and_alike_in_every_copy, COUNT_OF(cxx_builds))
{
    build(cxx_builds[_i]);
    const char *chains = chains_of("p");
    assert_contains(chains, ";shop::Till::ring@calls.cc:11+11\n");
    assert_contains(chains, "\nshop::Till::ring@calls.cc:11+11\n");
    assert_contains(chains, ";shop::(anonymous namespace)::weigh<long>@calls.cc:17+15\n");
    assert_contains(chains, "\nshop::(anonymous namespace)::weigh<long>@calls.cc:17+15\n");
    assert_contains(chains, ";shop::(anonymous namespace)::Scale::tare@calls.cc:21+21\n");
    run_ok("grep -E ';shop::serve[^;]*::operator\\(\\)@calls.cc:27' chains");
    assert_places_match("p", access("q", F_OK) ? "p" : "q");
}

TEST(rust_names_hold_their_modules)
{
    build("rustc -O -g calls.rs -o p");
    assert_places_match("p", "p");
    assert_contains(chains_of("p"), ";calls::shop::weigh@calls.rs:4+3");
}

TEST(go_calls_are_inlined_too)
{
    build("GOCACHE=$PWD/cache go build -o p calls.go");
    OWNED(symbolizer) *symbolizer = symbolizer_of("p");
    char *text = run_ok("go tool objdump -s '^main.main$' p | awk '/calls.go:6/ {print $2}'").out;
    const struct named_frame *frames = NULL;
    ck_assert_uint_eq(
        symbolizer_find(symbolizer, (struct file_address){strtoull(text, NULL, 16)}, &frames), 2);
    ck_assert_str_eq(frames[0].name, "main.weigh");
    ck_assert_uint_eq(frames[0].line, 6);
    ck_assert_str_eq(frames[1].name, "main.main");
    ck_assert_uint_eq(frames[1].line, 10);
}

TEST(libc_lines_and_inlined_calls_equal_addr2lines)
{
    const char *libc = run_ok("printf %%s $(realpath $(gcc -print-file-name=libc.so.6))").out;
    if (run("addr2line -e %s $(nm -D %s | awk '/ malloc@/ {print $1}') | grep malloc.c", libc, libc)
            .status != 0)
        test_skip("libc's debug file is not installed");
    assert_places_match(libc, libc);
}

TEST(inlined_copies_and_cold_parts_take_the_best_known_name)
{
    build("gcc -O2 -g" C_FILES " && nm p | grep internal_spelling.cold");
    const char *chains = chains_of("p");
    assert_contains(chains, "\nknown@calls.c:17+15\n");
    run_ok("grep '^known@.*calls.c:20+15$' chains");
    assert_contains(chains, "main@calls.c:29+25;known@calls.c:17+15\n");
    assert_lacks(chains, "internal_spelling");
}

TEST(a_function_that_gcc_split_and_joined_is_one_frame_but_recursion_is_two)
{
    build("gcc -O2 -g split.c -o p");
    const char *chains = chains_of("p");
    run_ok("readelf --debug-dump=info p | grep 'DW_AT_call_line *: 4$'");
    assert_contains(chains, "\nguarded@split.c:9+4\n");
    assert_lacks(chains, ";guarded@");
    assert_contains(chains, "\nrecursive@split.c:14+14;recursive@split.c:14+14");
}

#define IN_BLOCKS                                                                          \
    " -O2 -ffunction-sections -fbasic-block-sections=all -funique-internal-linkage-names " \
    "-fuse-ld=lld"

TEST_EACH(blocks_in_sections_of_their_own_are_named_as_their_function, 2)
{
    build(_i ? "clang -g" IN_BLOCKS C_FILES : "clang" IN_BLOCKS C_FILES);
    run_ok("nm p | grep main.__part");
    const char *chains = chains_of("p");
    assert_contains(chains, "\nmain@");
    assert_lacks(chains, "__part");
    assert_lacks(chains, "__uniq");
}

static const struct {
    const char *command, *first, *second;
} region_builds[] = {
    {"g++ -O2 -fopenmp -shared -fPIC regions.cc -o p", "sim::step._omp_fn.0",
     "sim::step._omp_fn.1"},
    {"g++ -O2 -g -fopenmp -shared -fPIC regions.cc -o p && objcopy --strip-all "
     "--keep-section='.debug_*' p",
     "sim::step._omp_fn.0", "sim::step._omp_fn.1"},
    {"clang++ -O2 -g -fopenmp -fPIC -c regions.cc && cc -shared regions.o -o p", NULL, NULL},
};

TEST_EACH(openmp_regions_stay_apart_from_their_function_and_each_other, COUNT_OF(region_builds))
{
    build(region_builds[_i].command);
    const char *chains = chains_of("p");
    assert_contains(chains, "\nsim::step@");
    ck_assert_str_eq(run_ok("cut -d@ -f1 chains | sort -u | grep -c omp_").out, "2\n");
    if (!region_builds[_i].first)
        return; /* clang's spelling depends on its version */
    assert_contains(chains, test_format("\n%s@", region_builds[_i].first));
    assert_contains(chains, test_format("\n%s@", region_builds[_i].second));
}

TEST(a_line_from_another_file_is_shown_with_that_file)
{
    build("gcc -O2 -g" C_FILES);
    assert_contains(chains_of("p"), "\nmain@grammar.y:700+0\n");
}

TEST(a_function_with_no_symbol_is_named_from_dwarf)
{
    build("gcc -O2 -g" C_FILES " && objcopy --strip-all --keep-section='.debug_*' p");
    assert_contains(chains_of("p"), "\nother_unit@other_unit.c:5+3;middle@");
}

TEST(a_unit_that_the_address_table_omits_is_found_beside_one_that_it_lists)
{
    build("gcc -O2 -g -c calls.c other_unit.c && gcc calls.o other_unit.o -o whole && "
          "objcopy -R .debug_aranges calls.o && gcc calls.o other_unit.o -o p");
    char *chains = chains_of("p");
    ck_assert(strstr(chains, "@calls.c:") && strstr(chains, "@other_unit.c:"));
    ck_assert(strcmp(chains, chains_of("whole")) == 0);
}

TEST(a_pipe_in_place_of_a_dwo_file_costs_only_inlined_calls)
{
    /* libdw would also look beside the program, if it knew where that is. */
    build("gcc -O2 -g -gsplit-dwarf" C_FILES " && mkdir moved && mv p moved");
    run_ok("rm p-calls.dwo && mkfifo p-calls.dwo moved/p-other_unit.dwo");
    const char *chains = chains_of("moved/p");
    assert_contains(chains, "main@calls.h:10+0\n");
    assert_contains(chains, "other_unit@other_unit.c:5+3;middle@");
}

/* Each makes p and p.dwp. The .dwo files are still there. Neither binutils 2.40 nor LLVM 14 can
 * pack gcc's DWARF 5. */
static const char *const packed_builds[] = {
    "gcc -O2 -gdwarf-4 -gsplit-dwarf" C_FILES " && dwp -e p",
    "g++ -O2 -gdwarf-4 -gsplit-dwarf" CXX_FILES " && llvm-dwp *.dwo -o p.dwp",
    "clang -O2 -gdwarf-4 -gsplit-dwarf -c calls.c other_unit.c && clang calls.o other_unit.o -o p "
    "&& llvm-dwp -e p -o p.dwp",
    "clang -O2 -gdwarf-5 -gsplit-dwarf -c calls.c other_unit.c && clang calls.o other_unit.o -o p "
    "&& llvm-dwp -e p -o p.dwp",
    "clang++ -O2 -g -gsplit-dwarf -ffunction-sections -c calls.cc && clang++ calls.o -o p && "
    "llvm-dwp -e p -o packed && objcopy --compress-debug-sections packed p.dwp",
};

TEST_EACH(a_package_gives_what_its_dwo_files_gave, COUNT_OF(packed_builds))
{
    build(packed_builds[_i]);
    run_ok("mv p.dwp aside");
    const char *loose = chains_of("p");
    run_ok("rm *.dwo");
    ck_assert(strcmp(chains_of("p"), loose) != 0);
    run_ok("mv aside p.dwp");
    ck_assert(strcmp(chains_of(test_keep(realpath("p", NULL))), loose) == 0);
    /* The peers misread gcc's split units. */
    if (text_starts_with(packed_builds[_i], "clang "))
        assert_places_match(test_keep(realpath("p", NULL)), "p");
}

TEST(rusts_packed_debug_info_is_read)
{
    if (run("echo 'fn main() {}' | rustc -Csplit-debuginfo=packed --emit=metadata -").status != 0)
        test_skip("rustc is missing, or too old to split its debug info");
    build("rustc -O -g -Csplit-debuginfo=packed calls.rs -o p && rm -f *.dwo");
    const char *path = test_keep(realpath("p", NULL));
    assert_places_match(path, "p");
    assert_contains(chains_of(path), ";calls::shop::weigh@calls.rs:4+3");
}

TEST(a_corrupt_package_leaves_every_address_a_frame)
{
    build(packed_builds[3]);
    run_ok("rm *.dwo");
    const char *path = test_keep(realpath("p", NULL));
    SCOPED(array_free) uint64_t *addresses = instructions_of("p", 100);
    SCOPED(fd_close) int fd = open("p.dwp", O_RDWR | O_CLOEXEC);
    uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END), seed = 5;
    for (int round = 0; round < 400; round++) {
        off_t offset = (off_t)(random_next(&seed) % size);
        uint8_t intact, byte = (uint8_t)random_next(&seed);
        ck_assert(pread(fd, &intact, 1, offset) == 1 && pwrite(fd, &byte, 1, offset) == 1);
        OWNED(symbolizer) *symbolizer = symbolizer_of(path);
        const struct named_frame *frames = NULL;
        array_each(address, addresses)
            if (!symbolizer_find(symbolizer, (struct file_address){*address}, &frames) ||
                !frames->name)
                ck_abort_msg("0x%" PRIx64 " has no frame in round %d", *address, round);
        ck_assert(pwrite(fd, &intact, 1, offset) == 1);
    }
}

TEST(corrupt_entries_leave_every_address_a_frame)
{
    build("g++ -O2 -g" CXX_FILES);
    SCOPED(array_free) uint64_t *addresses = instructions_of("p", MOST_ADDRESSES);
    char *text = run_ok("objdump -h p | awk '/.debug_info/ {print $3, $6}'").out;
    uint64_t size = strtoull(text, &text, 16);
    uint64_t offset = strtoull(text, NULL, 16);
    SCOPED(fd_close) int fd = open("p", O_WRONLY | O_CLOEXEC);
    uint64_t seed = 4;
    for (int round = 0; round < 60; round++) {
        for (int i = 0; i < 4; i++) {
            uint8_t byte = (uint8_t)random_next(&seed);
            ck_assert_int_eq(pwrite(fd, &byte, 1, (off_t)(offset + random_next(&seed) % size)), 1);
        }
        OWNED(symbolizer) *symbolizer = symbolizer_of("p");
        const struct named_frame *frames = NULL;
        array_each(address, addresses)
            if (!symbolizer_find(symbolizer, (struct file_address){*address}, &frames) ||
                !frames->name)
                ck_abort_msg("0x%" PRIx64 " has no frame in round %d", *address, round);
    }
}

TEST(recordings_show_inlined_calls_and_lines_as_asked)
{
    build("gcc -O2 -g" C_FILES);
    struct child target = child_start("./p");
    child_read_line(&target);
    assert_contains(recording_of(target.pid, ""), ";main;middle;innermost ");
    assert_contains(recording_of(target.pid, "--lines"),
                    ";main (calls.c:31);middle (calls.h:15);innermost (calls.h:");
    const char *folded = recording_of(target.pid, "--lines --no-inline");
    assert_contains(folded, ";main (calls.c:31) ");
    assert_lacks(folded, "middle");
}
