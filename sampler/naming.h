/* Turns a tally into a profile, naming each distinct address once. It reads only the modules'
 * files, so the target may be long gone. */
#pragma once

#include "sampler/tally.h"
#include "symbolize/namer.h"

struct profile *naming_name_tally(const struct tally *tally, const struct debug_search *search);
