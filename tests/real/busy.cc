// Allocates, sorts, matches and throws, in a second thread.
#include <cstdio>
#include <map>
#include <regex>
#include <stdexcept>
#include <thread>

static void work()
{
    const std::regex pattern("key[0-9]*7");
    for (std::map<std::string, int> counts;; counts.clear()) {
        for (int i = 0; i < 5000; i++) {
            std::string key = "key" + std::to_string(i);
            try {
                if (std::regex_match(key, pattern))
                    throw std::runtime_error(key);
            } catch (const std::exception &error) {
                counts[error.what()]++;
            }
        }
    }
}

int main()
{
    std::thread worker(work);
    std::puts("ready");
    std::fflush(stdout);
    worker.join();
}
