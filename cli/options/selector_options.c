#include "cli/options/selector_options.h"

#include "base/array.h"
#include "target/live/namespace.h"

enum { FIRST_KEY = 0x340 };

static const struct argp_option options[] = {
    {"system", FIRST_KEY + SELECT_SYSTEM, NULL, 0, "Every process", 0},
    {"unit", FIRST_KEY + SELECT_UNIT, "UNIT", 0, "The processes of a systemd unit or slice", 0},
    {"container", FIRST_KEY + SELECT_CONTAINER, "ID", 0,
     "The processes of the container whose id starts with ID", 0},
    {"cgroup", FIRST_KEY + SELECT_CGROUP, "PATH", 0, "The processes in a cgroup, or below it", 0},
    {"port", FIRST_KEY + SELECT_PORT, "N", 0, "The processes that listen on a TCP or UDP port", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct selector **selectors = state->input;
    const struct argp_option *option = options;
    while (option->name && option->key != key)
        option++;
    if (!option->name)
        return ARGP_ERR_UNKNOWN;
    if (key == FIRST_KEY + SELECT_SYSTEM && selectors_have_system(*selectors))
        return 0;
    struct selector selector;
    struct error error;
    if (!selector_parse(&selector, (enum selector_kind)(key - FIRST_KEY), argument, &error))
        argp_error(state, "--%s %s", option->name, error.message);
    arrput(*selectors, selector);
    return 0;
}

const struct argp selector_options_argp = {.options = options, .parser = parse_option};

void selector_options_apply(struct argp_state *state, const struct selector *selectors,
                            struct sampler_options *sampler)
{
    bool is_system = selectors_have_system(selectors);
    if (is_system && sampler->stop == STOP_ALL)
        argp_error(state, "--stop all would hold the whole machine still; leave it out, or choose "
                          "fewer processes than --system");
    sampler->prefers_perf = sampler->never_stops_sleepers = is_system;
    /* systemd holds the sockets of many services, and so matches their ports. In a container, PID 1
     * is just the program. */
    sampler->spares_init = is_system || (selectors && namespace_is_initial_pid());
}
