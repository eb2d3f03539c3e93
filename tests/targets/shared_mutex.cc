/* Two threads that deadlock over a std::shared_mutex and a std::mutex. */
#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "settled.h"

namespace bank
{
std::shared_mutex rates;
std::mutex ledger;
const char *motto = "in a namespace";
} // namespace bank

static std::atomic<int> arrived;

static void meet(const char *name)
{
    prctl(PR_SET_NAME, name);
    for (arrived++; arrived < 2;)
        sched_yield();
}

int main()
{
    std::thread([] {
        std::unique_lock first(bank::rates);
        meet("writer");
        std::lock_guard second(bank::ledger);
    }).detach();
    std::thread([] {
        std::lock_guard first(bank::ledger);
        meet("reader");
        std::shared_lock second(bank::rates);
    }).detach();
    say_ready_when_settled();
    await_end();
    _exit(0);
}
