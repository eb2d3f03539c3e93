/* A server of 100 threads, of which two are busy with varied requests. Their work goes through
 * layers, recursion and the C library, so that few samples have the same stack. */
#include <regex.h>
#include <search.h>

#include "target.h"

enum { THREADS = 100, BUSY_THREADS = 2, PRICES = 48 };

struct request {
    unsigned seed;
    char text[256];
};

static unsigned pick(struct request *request, unsigned count)
{
    return (unsigned)rand_r(&request->seed) % count;
}

static int compare_prices(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

FRAME void sort_prices(struct request *request)
{
    int prices[PRICES];
    for (int i = 0; i < PRICES; i++)
        prices[i] = (int)pick(request, 10000);
    qsort(prices, PRICES, sizeof *prices, compare_prices);
}

FRAME void index_prices(struct request *request)
{
    void *tree = NULL;
    for (int i = 0; i < PRICES; i++) {
        int *price = malloc(sizeof *price);
        if (!price)
            abort();
        *price = (int)pick(request, 10000) * PRICES + i;
        if (!tsearch(price, &tree, compare_prices))
            free(price);
    }
    tdestroy(tree, free);
}

FRAME void format_total(struct request *request)
{
    for (int i = 0; i < 8; i++) {
        snprintf(request->text, sizeof request->text, "%.2f for %d", pick(request, 99999) / 7.0, i);
        request->seed += (unsigned)strtod(request->text, NULL);
    }
}

FRAME void format_date(struct request *request)
{
    struct tm parts;
    for (int i = 0; i < 8; i++) {
        gmtime_r(&(time_t){pick(request, 2000000000)}, &parts);
        strftime(request->text, sizeof request->text, "%a, %d %b %Y %T", &parts);
        strptime(request->text, "%a, %d %b %Y %T", &parts);
    }
}

FRAME void match_route(struct request *request)
{
    regex_t route;
    if (regcomp(&route, "[0-9]+ (for|Jan)", REG_EXTENDED) != 0)
        abort();
    request->seed += (unsigned)regexec(&route, request->text, 0, NULL, 0);
    regfree(&route);
}

FRAME void render(struct request *request, unsigned depth) // NOLINT(misc-no-recursion)
{
    static void (*const steps[])(struct request *) = {sort_prices, index_prices, format_total,
                                                      format_date, match_route};
    if (depth)
        render(request, depth - 1);
    steps[pick(request, sizeof steps / sizeof *steps)](request);
}

#define HANDLER(name, depth)                   \
    FRAME void name(struct request *request)   \
    {                                          \
        render(request, pick(request, depth)); \
    }

HANDLER(show_home, 2)
HANDLER(show_item, 4)
HANDLER(show_basket, 3)
HANDLER(search_items, 6)
HANDLER(log_in, 1)
HANDLER(check_out, 5)

FRAME void dispatch(struct request *request)
{
    static void (*const handlers[])(struct request *) = {show_home,    show_item, show_basket,
                                                         search_items, log_in,    check_out};
    handlers[pick(request, sizeof handlers / sizeof *handlers)](request);
}

FRAME void *serve(void *unused)
{
    struct request request = {.seed = (unsigned)gettid()};
    for (;;)
        dispatch(&request);
    return unused;
}

FRAME void *await_work(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    for (;;)
        pthread_cond_wait(&has_work, &lock);
    return unused;
}

int main(void)
{
    for (int i = 1; i < THREADS; i++)
        start_thread("worker", i <= BUSY_THREADS ? serve : await_work);
    say_ready();
    await_end();
    return 0;
}
