/* Text that came from a target or a file, made safe to show. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* A copy that is valid UTF-8 and legal in XML, JSON and terminals: each control character,
 * direction override and invalid byte becomes U+FFFD. The caller frees it. */
char *text_clean(const char *text);

/* The same for a command line, in which a script's tabs and line breaks become spaces. */
char *text_clean_command(const char *command);

/* The part after the last slash. */
const char *text_base_name(const char *path);

/* What follows `directory` in `path`, or NULL if the path is not within it. */
const char *text_path_within(const char *directory, const char *path);

/* False if `text` is NULL. */
static inline bool text_starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

/* Whether a list with commas has the word. */
bool text_list_has(const char *list, const char *word);

/* "s" unless `count` is 1. */
static inline const char *text_plural(long long count)
{
    return count == 1 ? "" : "s";
}
