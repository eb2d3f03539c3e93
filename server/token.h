/* The secret that a request must present. Scrapers send it as a bearer token, and browsers as the
 * password of basic authentication. A cookie would not do: browsers send one to every port of a
 * host, and so to any local user's server. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum { TOKEN_MOST_BYTES = 1024 };

/* Zeroed, there is none, and every request passes. */
struct token {
    char bytes[TOKEN_MOST_BYTES]; /* padded with zeros */
    size_t size;
};

/* The file's one line, less a byte order mark and the blanks around it. No message quotes it. */
bool token_read(struct token *token, const char *path, const struct warner *warner,
                struct error *error);

/* `authorization` is that header's value, or NULL. The time taken tells nothing of the token. */
bool token_admits(const struct token *token, const char *authorization);
