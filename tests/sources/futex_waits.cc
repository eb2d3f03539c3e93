// futex_waits SCENARIO [free]: threads that wait for C++'s one-time initialisations. With "free",
// one more thread sleeps, and might yet release anything.
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <string>
#include <thread>

#include "../targets/target.h"

static std::atomic<int> arrived;
std::once_flag flag;

FRAME int meet()
{
    for (arrived++; arrived < 2;)
        std::this_thread::yield();
    return 0;
}

FRAME int right();

FRAME int left()
{
    static int value = (meet(), right());
    return value;
}

FRAME int right()
{
    static int value = (meet(), left());
    return value;
}

FRAME void initialise()
{
    std::call_once(flag, initialise);
}

FRAME int condition()
{
    std::mutex mutex;
    std::unique_lock<std::mutex> lock(mutex);
    std::condition_variable().wait(lock);
    return 0;
}

static std::thread start(const char *name, int (*body)())
{
    std::thread thread(body);
    pthread_setname_np(thread.native_handle(), name);
    return thread;
}

int main(int count, char **arguments)
{
    prctl(PR_SET_NAME, "main");
    if (count > 2)
        start("stay_free", [] { return (int)sleep(1000); }).detach();
    say_ready();
    std::string scenario = arguments[1];
    if (scenario == "guards") {
        start("left", left).detach();
        start("right", right).join();
    } else if (scenario == "once") {
        initialise();
    } else if (scenario == "condition_in_guard") {
        static int value = condition();
        return value;
    } else if (scenario == "condition_in_once") {
        std::call_once(flag, condition);
    } else if (scenario == "future") {
        std::promise<int>().get_future().wait();
    }
    return 2;
}
