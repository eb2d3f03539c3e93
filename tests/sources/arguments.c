/* Calls with known arguments, as C and as C++. It says "ready" and blocks; or with an argument,
 * spins through a function's first and last instructions. */
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#ifdef __clang__
#define CALLED __attribute__((noinline))
#else
#define CALLED __attribute__((noipa))
#endif

enum colour { BELOW = -2, RED = 1, GREEN, BLUE };
enum access { MAY_READ = 1, MAY_WRITE = 2, MAY_RUN = 4 };
typedef const unsigned short port_number;
struct pair {
    long first, second;
};

/* Read after each call, so that none is a tail call unless it is meant to be. */
volatile int sink;

CALLED void block(void)
{
    char byte;
    if (write(1, "ready\n", 6) == 6)
        sink = (int)read(0, &byte, 1);
}

CALLED void passed(int ticket)
{
    sink = ticket;
    block();
    sink++;
}

CALLED void jumped_to(int number)
{
    sink = number;
    passed(77);
    sink++;
}

CALLED void jumper(int number)
{
    jumped_to(number + 1);
}

CALLED void pong(int round);

CALLED void ping(int round)
{
    if (round > 0) {
        pong(round - 1);
        return;
    }
    sink = round;
    jumper(10);
    sink++;
}

CALLED void pong(int round)
{
    sink = round;
    ping(round);
}

CALLED void changed(int count)
{
    sink = count *= 3;
    ping(4);
    sink = count;
}

static inline __attribute__((always_inline)) void inlined(int constant, long outer)
{
    changed(5);
    sink = constant + (int)outer;
}

CALLED void host(long kept)
{
    inlined(9, kept);
}

#ifdef __cplusplus
struct widget {
    CALLED void method(const int &number, pair &both)
    {
        host(123456);
        sink = number + (int)both.first;
    }
};
#endif

CALLED void others(float half, double tenth, long double wide, struct pair both, __int128 huge)
{
#ifdef __cplusplus
    widget().method(31, both);
#else
    host(123456);
#endif
    sink = (int)(half + tenth + wide) + (int)both.first + (int)huge;
}

CALLED void texts(const char *plain, const char *odd, const char *lengthy, const char *null,
                  const char *wild, const char *utf8)
{
    struct pair both = {1, 2};
    others(0.5F, 0.1, 2.25L, both, -((__int128)1 << 100));
    sink = *plain + *odd + *lengthy + !null + !wild + *utf8;
}

CALLED void enums(enum colour named, enum colour negative, enum colour stray, enum access flags)
{
    char lengthy[400] = "";
    memset(lengthy, 'x', sizeof lengthy - 1);
    texts("hello", "a\"b\\\n\033[2J\377", lengthy, NULL, (const char *)16, "caf\303\251");
    sink = named + negative + stray + flags;
}

CALLED void numbers(int negative, unsigned long large, port_number port, bool yes, char letter,
                    signed char small, long seventh)
{
    enums(GREEN, BELOW, (enum colour)(-1), (enum access)(MAY_READ | MAY_RUN));
    sink = negative + (int)large + port + yes + letter + small + (int)seventh;
}

CALLED void edges(long value)
{
    sink = (int)value;
}

CALLED void other_edges(long value)
{
    sink = (int)-value;
}

CALLED void spin(long value)
{
    for (;;) {
        edges(1111);
        other_edges(value);
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (argc > 1 && write(1, "ready\n", 6) == 6)
        spin(2222);
    numbers(-42, ~0UL, 8080, true, 'q', -3, 7000000000);
    return 0;
}
