#include "target/live/kernel_symbols.h"

#include "base/array.h"
#include "tests/harness/test.h"

static const char listing[] = "ffffffff81000200 T __x64_sys_getpid\n"
                              "ffffffff81000200 t do_getpid\n"
                              "ffffffff81000100 T clear_page\n"
                              "ffffffff810001f0 T __pfx_do_getpid\n"
                              "ffffffff81000180 D some_data\n"
                              "ffffffffc0000000 t ext4_sync\t[ext4]\n";

static const struct {
    uint64_t address;
    const char *as_leaf, *as_caller;
} names[] = {
    {0xffffffff81000190, "clear_page", "clear_page"},
    {0xffffffff810001f8, "clear_page", "clear_page"},
    {0xffffffff81000200, "do_getpid", "clear_page"},
    {0xffffffffc0000010, "ext4_sync", "ext4_sync"},
    {0xffffffff81000000, "[kernel]", "[kernel]"},
    {0xffffffffc0800000, "[kernel]", "[kernel]"},
};

TEST_EACH(a_kernel_address_is_named_by_the_function_that_holds_it, COUNT_OF(names))
{
    struct kernel_symbols symbols = kernel_symbols_parse(strdup(listing));
    struct kernel_stack stack;
    kernel_symbols_name(&symbols, (uint64_t[]){names[_i].address, names[_i].address}, 2, &stack);
    ck_assert_int_eq(stack.depth, 2);
    ck_assert_str_eq(stack.names[0], names[_i].as_leaf);
    ck_assert_str_eq(stack.names[1], names[_i].as_caller);
    kernel_symbols_clear(&symbols);
}

TEST(hidden_addresses_give_no_kernel_symbols)
{
    struct kernel_symbols symbols = kernel_symbols_parse(strdup("0000000000000000 T clear_page\n"));
    ck_assert_int_eq(arrlen(symbols.all), 0);
    kernel_symbols_clear(&symbols);
}
