/* Puts the names of one module's addresses into a profile. */
#pragma once

#include "profile/profile.h"
#include "symbolize/name_batch.h"

/* The addresses of one mapping, and the ids that their locations get in the profile. */
struct naming_request {
    struct profile *profile;
    uint32_t mapping;
    struct file_address *addresses; /* array */
    uint32_t *locations;            /* array, beside it */
    bool wants_only_functions;      /* with no addresses, lines or inlined calls */
};

void naming_request_clear(struct naming_request *request);

/* Its context is the request. */
name_receiver naming_request_answer;

uint32_t naming_add_mapping(struct profile *profile, const struct module *module,
                            enum code_kind kind);

/* The locations' ids, by mapping and then by address. The caller frees them. */
uint32_t *naming_order_locations(const struct profile *profile);
