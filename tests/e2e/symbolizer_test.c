/* Modules and names, on files that real compilers and linkers make. */
#include "symbolize/symbolizer.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/array.h"
#include "symbolize/demangle.h"
#include "tests/harness/child.h"
#include "tests/harness/require.h"
#include "tests/harness/test.h"

static const char *const linkers[] = {"bfd", "gold", "lld", "mold"};

static const char program[] =
    "#include <stdio.h>\n"
    "int exported(int n) { return n + 1; }\n"
    "static __attribute__((noinline)) int inner(int n) { return printf(\"%d\\n\", n) * n; }\n"
    "int main(int n, char **v) { inner(n); printf(\"%p\\n\", main); fflush(stdout);\n"
    "    return getchar() == 1; }\n";

static struct module *open_module(const char *path)
{
    return module_create(open(path, O_RDONLY | O_CLOEXEC), path);
}

static struct symbolizer *open_symbolizer(const char *path)
{
    struct module *module = open_module(path);
    struct symbolizer *symbolizer = symbolizer_create(module, NULL);
    module_release(module);
    return symbolizer;
}

static uint64_t first_number(struct result result)
{
    ck_assert_msg(*result.out, "the symbol is missing");
    return strtoull(result.out, NULL, 16);
}

static uint64_t address_of(const char *path, const char *pattern)
{
    return first_number(run_ok("nm %s | grep -E ' [tTW] %s$'", path, pattern));
}

static const struct named_frame *frame_at(struct symbolizer *symbolizer, uint64_t address)
{
    const struct named_frame *frames = NULL;
    ck_assert_uint_eq(symbolizer_find(symbolizer, (struct file_address){address}, &frames), 1);
    return frames;
}

static void assert_name(struct symbolizer *symbolizer, uint64_t address, const char *expected)
{
    const char *name = frame_at(symbolizer, address)->name;
    ck_assert_str_eq(name, expected);
}

TEST_EACH(bias_matches_the_running_program, 2 * COUNT_OF(linkers))
{
    require_tool(test_format("ld.%s", linkers[_i / 2]));
    test_write_file("p.c", program);
    run_ok("gcc -O2 -fuse-ld=%s %s p.c -o p", linkers[_i / 2], _i % 2 ? "-no-pie" : "-pie -fPIE");
    struct child child = child_start("./p");
    child_read_line(&child);
    uint64_t live_main = strtoull(child_read_line(&child), NULL, 16);
    char *line = run_ok("grep 'r-xp.*/p$' /proc/%d/maps", child.pid).out;
    uint64_t start = strtoull(line, &line, 16);
    uint64_t end = strtoull(line + 1, &line, 16);
    uint64_t offset = strtoull(line + strlen(" r-xp"), NULL, 16);

    struct module *module = open_module("p");
    struct load_bias bias = module_bias(module, start, end - start, offset);
    ck_assert_uint_eq(address_in_file(live_main, bias).value, address_of("p", "main"));
    ck_assert_uint_eq(module_entry(module).value, address_of("p", "_start"));
    module_release(module);
    child_finish(&child);
}

static const char *const builds[] = {
    "gcc -rdynamic",
    "clang -rdynamic",
    "gcc -static",
    "gcc -g -gz -fno-asynchronous-unwind-tables -rdynamic",
};

TEST_EACH(stripped_function_is_named_by_its_start, COUNT_OF(builds))
{
    require_tool(builds[_i]);
    test_write_file("p.c", program);
    run_ok("%s -O0 p.c -o p && strip --keep-section=.debug_frame p -o bare", builds[_i]);
    uint64_t inner = address_of("p", "inner");
    OWNED(symbolizer) *whole = open_symbolizer("p");
    OWNED(symbolizer) *bare = open_symbolizer("bare");
    assert_name(whole, inner + 9, "inner");
    assert_name(bare, inner + 9, test_format("bare+0x%" PRIx64, inner));
    ck_assert_ptr_null(frame_at(bare, inner)->system_name);
}

TEST_EACH(plt_stub_is_named_after_its_callee, COUNT_OF(linkers))
{
    require_tool(test_format("ld.%s", linkers[_i]));
    test_write_file("p.c", program);
    run_ok("gcc -O2 -fuse-ld=%s p.c -o p", linkers[_i]);
    uint64_t stub = first_number(
        run_ok("objdump -d p | sed -n 's/.*call *\\([0-9a-f]*\\) <fflush.plt>/\\1/p'"));
    OWNED(symbolizer) *symbolizer = open_symbolizer("p");
    assert_name(symbolizer, stub, "fflush@plt");
    assert_name(symbolizer, stub + 6, "fflush@plt");
}

TEST(assembly_labels_and_ifuncs_get_sensible_names)
{
    test_write_file("a.s", ".text\n"
                           "unsized: nop; nop; ret\n"
                           ".cfi_startproc; nop; ret; .cfi_endproc\n"
                           "outer: nop\nlabel: nop\nnested: nop\n.size nested, 1\n"
                           "ret\n.size outer, .-outer\nnop\n"
                           ".type chosen, @gnu_indirect_function\nchosen: ret\n.size chosen, 1\n"
                           "caller: call chosen@PLT; call puts@PLT\n");
    run_ok("gcc -shared a.s -o a.so");
    OWNED(symbolizer) *symbolizer = open_symbolizer("a.so");
    uint64_t start = address_of("a.so", "unsized");
    assert_name(symbolizer, start + 2, "unsized");
    assert_name(symbolizer, start + 4, test_format("a.so+0x%" PRIx64, start + 3));
    assert_name(symbolizer, start + 6, "outer");
    assert_name(symbolizer, start + 7, "nested");
    assert_name(symbolizer, start + 8, "outer");
    ck_assert_ptr_null(frame_at(symbolizer, start + 9)->system_name);
    assert_name(symbolizer, first_number(run_ok("objdump -d a.so | grep 'ABS.*@plt>:'")),
                "chosen@plt");
}

TEST(a_mark_of_annobin_names_no_function)
{
    test_write_file("p.s", ".annobin_p.c:\n__inner: ret\n.type __inner, @function\n"
                           ".size __inner, 1\n");
    run_ok("gcc -shared -nostdlib p.s -o p");
    struct symbolizer *symbolizer = open_symbolizer("p");
    assert_name(symbolizer, address_of("p", "__inner"), "__inner");
    symbolizer_destroy(symbolizer);
}

TEST(best_known_alias_wins_in_libc)
{
    static const char *const names[] = {"read", "malloc", "free", "lseek", "raise", "nanosleep"};
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    struct link_map *map = NULL;
    ck_assert_int_eq(dlinfo(libc, RTLD_DI_LINKMAP, &map), 0);
    OWNED(symbolizer) *symbolizer = open_symbolizer(map->l_name);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_name(symbolizer, (uintptr_t)dlsym(libc, names[i]) - map->l_addr, names[i]);
    assert_contains(frame_at(symbolizer, (uintptr_t)dlsym(libc, "malloc") - map->l_addr)->aliases,
                    "__libc_malloc");
}

TEST(symbol_versions_are_removed)
{
    test_write_file("v.c", "void __work(void) {} __asm__(\".symver __work, work@@V1\");\n");
    test_write_file("v.map", "V1 { global: work; local: *; };\n");
    run_ok("gcc -shared -fPIC -Wl,--version-script=v.map v.c -o v.so");
    OWNED(symbolizer) *symbolizer = open_symbolizer("v.so");
    const struct named_frame *frame = frame_at(symbolizer, address_of("v.so", "__work"));
    ck_assert_str_eq(frame->name, "work");
    ck_assert_str_eq(frame->aliases, "__work");
}

TEST(vdso_is_named_from_memory)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!image || !vdso)
        test_skip("there is no vDSO");
    struct module *module = module_create_from_memory(
        image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize, "[vdso]");
    OWNED(symbolizer) *symbolizer = symbolizer_create(module, NULL);
    module_release(module);
    assert_name(symbolizer, (uintptr_t)dlsym(vdso, "__vdso_clock_gettime") - (uintptr_t)image,
                "__vdso_clock_gettime");
}

TEST(vdso_body_takes_the_name_of_its_only_export)
{
    test_write_file("a.s", ".macro export name, body\n.globl \\name\n\\name: jmp \\body\n"
                           ".size \\name, .-\\name\n.endm\n"
                           "own: .cfi_startproc; nop; ret; .cfi_endproc\n"
                           "shared: .cfi_startproc; nop; ret; .cfi_endproc\n"
                           "export one, own\nexport two, shared\nexport three, shared\n");
    run_ok("gcc -shared -nostdlib a.s -o a.so && strip a.so -o '[vdso]'");
    OWNED(symbolizer) *symbolizer = open_symbolizer("[vdso]");
    assert_name(symbolizer, address_of("a.so", "own") + 1, "one");
    ck_assert_ptr_null(frame_at(symbolizer, address_of("a.so", "shared"))->system_name);
}

TEST_EACH(cplusplus_names_have_no_parameters_or_return_type, 2)
{
    const char *compiler = _i ? "clang++" : "g++";
    require_tool(compiler);
    test_write_file("p.cc", "namespace shop { struct Cart { int total(int) const; };\n"
                            "int Cart::total(int n) const { return n; }\n"
                            "template <class T> T twice(T n) { return n + n; } }\n"
                            "int main(int n, char **) { return shop::twice(n); }\n");
    run_ok("%s p.cc -o p", compiler);
    OWNED(symbolizer) *symbolizer = open_symbolizer("p");
    assert_name(symbolizer, address_of("p", ".*total.*"), "shop::Cart::total");
    assert_name(symbolizer, address_of("p", ".*twice.*"), "shop::twice<int>");
}

TEST_EACH(rust_names_have_no_hash, 2)
{
    require_tool("rustc");
    test_write_file("shop.rs", "pub mod cart { #[inline(never)] pub fn total() -> u8 { 1 } }\n");
    run_ok("rustc --crate-type=lib --emit=obj -Cpanic=abort %s shop.rs && gcc -shared shop.o -o p",
           _i ? "-Csymbol-mangling-version=v0" : "");
    OWNED(symbolizer) *symbolizer = open_symbolizer("p");
    assert_name(symbolizer, address_of("p", ".*total.*"), "shop::cart::total");
}

TEST(only_clone_suffixes_are_cut)
{
    static const char *const cases[][2] = {
        {"work.isra.0", "work"},
        {"work.constprop.0.part.12.cold", "work"},
        {"work.llvm.123", "work"},
        {"_ZN1a1bEi.cold", "a::b"},
        {"main.part", "main.part"},
        {"main.init.0", "main.init.0"},
        {".cold", ".cold"},
        {"_Zbroken", "_Zbroken"},
        {"work.__part.12", "work"},
        {"work.eh", "work"},
        {"work.warm", "work"},
        {"work.cold.0", "work"},
        {"work.lto_priv.0.cold", "work"},
        {"work.org.0", "work"},
        {"nested.0", "nested"},
        {"work.__uniq.2107.llvm.45.__part.3", "work"},
        {"work.argprom.argelim", "work"},
        {"_ZL4workv.__uniq.2107.eh", "work"},
        {"_ZN4shop5total17h0123456789abcdefE.llvm.7.warm", "shop::total"},
        {"_RNvCs1234_4shop5total.__part.2", "shop::total"},
        {"main.main.func1.2", "main.main.func1.2"},
        {"step._omp_fn.1.cold", "step._omp_fn.1"},
        {"_ZN1a1bEv._omp_fn.1.lto_priv.0", "a::b._omp_fn.1"},
        {"_ZN1a1bEv._omp_cpyfn.2", "a::b._omp_cpyfn.2"},
        {"_ZN1a1bEv._loopfn.0", "a::b._loopfn.0"},
        {"_ZN1a1bEv.omp_outlined.3", "a::b.omp_outlined.3"},
        {"step.omp_outlined.3", "step.omp_outlined.3"},
        {".omp_outlined..2", ".omp_outlined..2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_str_eq(test_keep(demangle(cases[i][0])), cases[i][1]);
}

TEST(a_global_symbol_is_no_part_of_another_function)
{
    test_write_file("p.s", ".globl main.warm\n.type main.warm, @function\nmain.warm: ret\n"
                           ".type work.warm, @function\nwork.warm: ret\n");
    run_ok("gcc -shared -nostdlib p.s -o p");
    OWNED(symbolizer) *symbolizer = open_symbolizer("p");
    assert_name(symbolizer, address_of("p", "main.warm"), "main.warm");
    assert_name(symbolizer, address_of("p", "work.warm"), "work");
}

TEST(name_that_expands_enormously_stays_mangled)
{
    test_write_file("p.cc", "template <class, class> struct P {};\n"
                            "template <int N> struct T { typedef typename T<N - 1>::t h;\n"
                            "    typedef P<h, h> t; };\n"
                            "template <> struct T<0> { typedef int t; };\n"
                            "template <class> void big() {}\n"
                            "int main() { big<T<16>::t>(); }\n");
    require_tool("g++");
    run_ok("g++ p.cc -o p");
    OWNED(symbolizer) *symbolizer = open_symbolizer("p");
    const struct named_frame *frame = frame_at(symbolizer, address_of("p", "_Z3big.*"));
    ck_assert_str_eq(frame->name, frame->system_name);
}

TEST(damaged_file_still_gives_every_address_a_frame)
{
    test_write_file("p.c", program);
    run_ok("gcc -O2 p.c -o p");
    struct stat status;
    ck_assert_int_eq(stat("p", &status), 0);
    size_t size = (size_t)status.st_size;
    char *bytes = test_keep(malloc(size));
    SCOPED(fd_close) int fd = open("p", O_RDONLY | O_CLOEXEC);
    uint64_t first = address_of("p", "_init");
    uint64_t last = address_of("p", "_fini");

    ck_assert(freopen("complaints", "w", stderr));
    unsigned seed = 1;
    for (int round = 0; round < 300; round++) {
        ck_assert(pread(fd, bytes, size, 0) == status.st_size);
        for (int i = 0; i < 60; i++)
            bytes[(size_t)rand_r(&seed) % size] = (char)rand_r(&seed);
        size_t kept = round % 5 ? size : (size_t)rand_r(&seed) % size;
        struct module *module = module_create_from_memory(bytes, kept, "p");
        OWNED(symbolizer) *symbolizer = symbolizer_create(module, NULL);
        module_release(module);
        for (uint64_t address = first; address <= last; address += 16)
            ck_assert(*frame_at(symbolizer, address)->name);
    }
    fflush(stderr);
    ck_assert_str_eq(test_read_file("complaints"), "");
}

TEST(unreadable_file_is_named_by_offsets)
{
    OWNED(symbolizer) *symbolizer = open_symbolizer("gone/libx.so");
    assert_name(symbolizer, 0x1234, "libx.so+0x1234");
}

TEST(stripped_assembly_is_named_no_further_than_its_paths_lead)
{
    require_x86_64();
    test_write_file("a.s",
                    ".globl fill; .type fill,@function\n"
                    "fill: test %edi,%edi; jne 1f; ret\n"
                    "1: nop; last: ret\n"
                    "hidden: nop; ret\n"
                    "before: nop; restorer: mov $15,%rax; call_kernel: syscall; past: ret\n");
    run_ok("gcc -shared -nostdlib a.s -o full.so && strip full.so -o a.so");
    OWNED(symbolizer) *symbolizer = open_symbolizer("a.so");
    assert_name(symbolizer, address_of("full.so", "last"), "fill");
    assert_name(symbolizer, address_of("full.so", "before"), "__restore_rt");
    assert_name(symbolizer, address_of("full.so", "restorer"), "__restore_rt");
    assert_name(symbolizer, address_of("full.so", "call_kernel"), "__restore_rt");
    uint64_t unnamed[] = {address_of("full.so", "hidden"), address_of("full.so", "before") - 1,
                          address_of("full.so", "past")};
    for (size_t i = 0; i < COUNT_OF(unnamed); i++)
        assert_name(symbolizer, unnamed[i], test_format("a.so+0x%" PRIx64, unnamed[i]));
}

TEST(glibcs_internal_prefix_is_not_shown)
{
    ck_assert_str_eq(test_keep(demangle("__GI_____strtod_l_internal")), "____strtod_l_internal");
}
