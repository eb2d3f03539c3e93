/* AArch64's PLT stubs differ in size with the linker, the kind of program and its protections. */
#include <fcntl.h>
#include <libelf.h>

#include "base/array.h"
#include "symbolize/elf/plt.h"
#include "tests/harness/child.h"
#include "tests/harness/require.h"
#include "tests/harness/test.h"

static const char *const builds[] = {
    "gcc -O2",
    "gcc -O2 -no-pie -Wl,-z,force-bti",
    "gcc -O2 -fuse-ld=lld -Wl,-z,force-bti",
    "gcc -O2 -fuse-ld=lld -no-pie -Wl,-z,force-bti",
    "gcc -O2 -fuse-ld=lld -Wl,-z,pac-plt",
};

TEST_EACH(each_stub_is_named_after_its_own_callee, COUNT_OF(builds))
{
    static const char *const callees[] = {"getpid", "getppid", "sync", "pause"};
    require_compiler(builds[_i]);
    test_write_file("p.c", "#include <unistd.h>\n"
                           "int main(void) { getpid(); getppid(); sync(); pause(); return 0; }\n");
    run_ok("%s -o p p.c", builds[_i]);
    char *targets = run_ok("objdump -d --disassemble=main p | awk '$3 == \"bl\" { print $4 }'").out;
    struct module *module = module_create(open("p", O_RDONLY), "p");
    Elf *elf = module_open_elf(module);
    struct plt *plt = plt_create(module, elf);
    for (size_t i = 0; i < COUNT_OF(callees); i++) {
        struct file_address target = {strtoull(targets, &targets, 16)};
        const struct plt_stub *stub = plt_find(plt, target);
        ck_assert_msg(stub && stub->start.value == target.value, "no stub for %s", callees[i]);
        ck_assert_str_eq(stub->callee, callees[i]);
    }
    plt_destroy(plt);
    elf_end(elf);
    module_release(module);
}
