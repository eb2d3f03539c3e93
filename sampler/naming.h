/* Turns a tally into a profile, naming each distinct address once. It reads only the modules'
 * files, so the target may be long gone. */
#pragma once

#include "sampler/tally.h"
#include "symbolize/namer.h"

struct profile *naming_name_tally(const struct tally *tally, const struct debug_search *search);

/* Adds the functions at one address of the namer's module, and gives the id of their lines. For a
 * mapping of a saved profile, the module comes from module_create_saved(). */
uint32_t naming_add_lines(struct profile *profile, struct namer *namer,
                          struct file_address address);
