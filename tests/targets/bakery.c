/* bakery SECONDS: the program of `make demo`. Two bakers compete for one oven, a clerk sorts
 * orders, and a courier mostly waits. */
#include <math.h>

#include "target.h"

enum { ORDERS = 40000 };

static pthread_mutex_t oven = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int is_open = 1;

FRAME void weigh_flour(void)
{
    burn(1500000);
}

FRAME void knead(void)
{
    volatile double dough = 1;
    for (int fold = 0; fold < 150000; fold++)
        dough = exp(sin(dough + fold));
}

FRAME void make_dough(void)
{
    weigh_flour();
    knead();
}

FRAME void wait_for_oven(void)
{
    pthread_mutex_lock(&oven);
}

FRAME void bake(void)
{
    wait_for_oven();
    usleep(12000);
    pthread_mutex_unlock(&oven);
}

FRAME void *baker(void *unused)
{
    while (is_open) {
        make_dough();
        bake();
    }
    return unused;
}

FRAME int compare_orders(const void *left, const void *right)
{
    return strcmp(left, right);
}

FRAME void take_orders(char (*orders)[16])
{
    for (int i = 0; i < ORDERS; i++)
        snprintf(orders[i], sizeof orders[i], "loaf %d", i * 7919 % ORDERS);
}

FRAME void sort_orders(char (*orders)[16])
{
    qsort(orders, ORDERS, sizeof *orders, compare_orders);
}

FRAME void *clerk(void *unused)
{
    static char orders[ORDERS][16];
    while (is_open) {
        take_orders(orders);
        sort_orders(orders);
        usleep(5000);
    }
    return unused;
}

FRAME void load_van(void)
{
    burn_until(seconds_now() + 0.005);
}

FRAME void deliver(void)
{
    usleep(40000);
}

FRAME void *courier(void *unused)
{
    while (is_open) {
        load_van();
        deliver();
    }
    return unused;
}

int main(int argc, char **argv)
{
    allow_tracing();
    pthread_t staff[] = {start_thread("baker-1", baker), start_thread("baker-2", baker),
                         start_thread("clerk", clerk), start_thread("courier", courier)};
    sleep(argc > 1 ? strtoul(argv[1], NULL, 10) : 3);
    is_open = 0;
    for (size_t i = 0; i < sizeof staff / sizeof *staff; i++)
        pthread_join(staff[i], NULL);
}
