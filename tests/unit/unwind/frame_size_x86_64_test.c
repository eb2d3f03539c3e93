#include "unwind/frame_size.h"

#include <stdlib.h>

#include "tests/harness/test.h"

TEST(random_code_gives_ordered_bounds)
{
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        unsigned char code[48] = {0x55, 0x48, 0x89, 0xe5};
        for (size_t i = 4; i < sizeof code; i++)
            code[i] = (unsigned char)rand_r(&seed);
        struct code_reader reader = {.bytes = code, .size = sizeof code};
        struct frame_size size = frame_size_at(&reader, (struct function_range){{0}, {sizeof code}},
                                               (struct file_address){(size_t)round % sizeof code});
        if (size.least > size.most)
            ck_abort_msg("round %d", round);
    }
}
