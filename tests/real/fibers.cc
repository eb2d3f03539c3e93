// Many of Boost's fibers, which switch often.
#include <algorithm>
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <numeric>
#include <vector>

using boost::context::fiber;

static fiber sort_in_turns(fiber &&scheduler)
{
    for (std::vector<int> numbers(20);; scheduler = std::move(scheduler).resume()) {
        std::iota(numbers.rbegin(), numbers.rend(), 0);
        std::sort(numbers.begin(), numbers.end());
    }
}

int main()
{
    std::vector<fiber> fibers;
    for (int i = 0; i < 100; i++)
        fibers.emplace_back(sort_in_turns);
    std::puts("ready");
    std::fflush(stdout);
    for (;;)
        for (fiber &one : fibers)
            one = std::move(one).resume();
}
