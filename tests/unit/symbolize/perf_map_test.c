#include "symbolize/perf_map.h"

#include <fcntl.h>

#include "base/array.h"
#include "base/random.h"
#include "tests/harness/test.h"

static struct perf_map *read_map(const char *bytes, size_t size)
{
    SCOPED(fd_close) int fd = open("map", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ck_assert_int_eq(write(fd, bytes, size), size);
    struct error error;
    return perf_map_read(fd, NULL, &error);
}

TEST(odd_and_corrupt_lines_cost_only_themselves)
{
    static const char text[] = "\xef\xbb\xbf"
                               "10 10 first one\r\n\r\n"
                               "rubbish\n30 zz bad\n30 10\n30 -1 negative\n\0\0\0\n"
                               "30 ffffffffffffffff wraps\n30 10000000000000000 overflows\n"
                               "0x0040 0x0010 void Main.run()";
    OWNED(perf_map) *map = read_map(text, sizeof text - 1);
    ck_assert_pstr_eq(perf_map_find(map, 0xf), NULL);
    ck_assert_pstr_eq(perf_map_find(map, 0x1f), "first one");
    ck_assert_pstr_eq(perf_map_find(map, 0x20), NULL);
    ck_assert_pstr_eq(perf_map_find(map, 0x30), NULL);
    ck_assert_pstr_eq(perf_map_find(map, 0x40), "void Main.run()");
}

TEST_EACH(every_address_has_the_name_of_the_last_line_that_covers_it, 8)
{
    const char *truth[300] = {0}, *text = "";
    uint64_t seed = (uint64_t)_i;
    for (int line = 0; line < 10 * _i; line++) {
        unsigned start = random_next(&seed) % 250, size = random_next(&seed) % 40;
        const char *name = test_format("f%d", line);
        text = test_format("%s%x %x %s\n", text, start, size, name);
        while (size--)
            truth[start + size] = name;
    }
    OWNED(perf_map) *map = read_map(text, strlen(text));
    for (uint64_t address = 0; address < 300; address++)
        ck_assert_pstr_eq(perf_map_find(map, address), truth[address]);
}

TEST(a_map_past_the_size_limit_is_refused)
{
    SCOPED(fd_close) int fd = open("map", O_RDWR | O_CREAT, 0600);
    ck_assert_int_eq(ftruncate(fd, PERF_MAP_LARGEST_FILE + 1), 0);
    struct error error;
    ck_assert_ptr_null(perf_map_read(fd, NULL, &error));
    assert_contains(error.message, "256 MiB");
}

TEST(a_map_read_for_some_addresses_names_them_as_the_whole_would)
{
    test_write_file("map", "100 100 old\n140 10 new\n300 10 edge\n400 10 unwanted\n");
    SCOPED(fd_close) int fd = open("map", O_RDONLY | O_CLOEXEC);
    SCOPED(array_free) struct file_address *wanted = NULL;
    const uint64_t addresses[] = {0x100, 0x14f, 0x150, 0x30f, 0x410};
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        arrput(wanted, (struct file_address){addresses[i]});
    struct error error;
    OWNED(perf_map) *map = perf_map_read(fd, wanted, &error);
    ck_assert_str_eq(perf_map_find(map, 0x100), "old");
    ck_assert_str_eq(perf_map_find(map, 0x14f), "new");
    ck_assert_str_eq(perf_map_find(map, 0x150), "old");
    ck_assert_str_eq(perf_map_find(map, 0x30f), "edge");
    ck_assert_ptr_null(perf_map_find(map, 0x410));
    ck_assert_ptr_null(perf_map_find(map, 0x400));
}
