/* checksum() spends little in lines of its own: most goes to an inlined call, and to a cold part
 * that has no debug data. */
#include "tests/targets/target.h"

__asm__(".pushsection .text.bare, \"ax\"\n"
        ".type checksum.cold, @function\n"
        "checksum.cold: .cfi_startproc\n"
#ifdef __x86_64__
        "1: dec %rdi\n"
        "jnz 1b\n"
#else
        "1: subs x0, x0, 1\n"
        "b.ne 1b\n"
#endif
        "ret\n"
        ".cfi_endproc\n"
        ".size checksum.cold, . - checksum.cold\n"
        ".popsection");
void rare_path(long rounds) __asm__("checksum.cold");

static inline __attribute__((always_inline)) uint64_t mix(uint64_t sum)
{
    for (int round = 0; round < 8000; round++)
        sum = (sum ^ (sum >> 7)) * 31;
    return sum;
}

FRAME uint64_t checksum(uint64_t sum)
{
    for (int i = 0; i < 6000; i++)
        sum = sum * sum + 1;
    sum = mix(sum);
    rare_path(30000);
    return sum;
}

FRAME void watch_clock(void)
{
    for (int i = 0; i < 300; i++)
        seconds_now();
}

int main(void)
{
    allow_tracing();
    say("ready");
    for (volatile uint64_t sum = 1;; sum = checksum(sum))
        watch_clock();
}
