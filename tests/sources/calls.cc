// Functions that are both inlined and called, most with no linkage name in gcc's DWARF.
#include <algorithm>
#include <vector>

#define INLINED inline __attribute__((always_inline))

volatile long sink;

namespace shop {
struct Till {
    INLINED void ring(long amount) { sink = sink * amount; }
};

namespace {
template <typename Number> INLINED void weigh(Number amount)
{
    sink = sink ^ amount;
}

struct Scale {
    static INLINED void tare(long amount) { sink = sink - amount; }
};
} // namespace

void serve(long amount)
{
    auto wrap = [](long size) __attribute__((always_inline)) { sink = sink + size; };
    wrap(amount);
    weigh(amount);
    Scale::tare(amount);
    Till().ring(amount);
}
} // namespace shop

void (*volatile weigh_copy)(long) = shop::weigh<long>;
void (shop::Till::*volatile ring_copy)(long) = &shop::Till::ring;

int main(int count, char **arguments)
{
    std::vector<char *> words(arguments, arguments + count);
    std::sort(words.begin(), words.end(), [](char *a, char *b) { return *a < *b; });
    shop::serve(*words[0]);
    return weigh_copy && ring_copy;
}
