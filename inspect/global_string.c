#include "inspect/global_string.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "symbolize/variables.h"

enum { LONGEST_STRING = 16384 };

struct definition {
    size_t count;
    struct variable variable;
    const struct code_region *region;
};

static struct definition find_among(const struct address_space *space, enum code_kind kind,
                                    const char *symbol, const struct debug_search *search,
                                    const struct module **unreadable)
{
    struct definition best = {0};
    struct code_map code = address_space_code(space);
    for (uint32_t i = 0; i < code.count; i++) {
        const struct code_region *region = &code.regions[i];
        if (address_space_kind(space, i) != kind ||
            (best.count && best.region->bias.value == region->bias.value))
            continue;
        OWNED(variables) *variables = variables_create(region->module, search);
        struct definition found = {.region = region};
        found.count = variables_find(variables, symbol, &found.variable);
        if (variables_are_unreadable(variables))
            *unreadable = region->module;
        if (!found.count)
            continue;
        if (!best.count || (best.variable.is_local && !found.variable.is_local))
            best = found;
        else if (best.variable.is_local == found.variable.is_local)
            best.count += found.count;
    }
    return best;
}

/* Makes the text one line. False if it has control characters, and so is probably not text. */
static bool flatten(char *text)
{
    for (; *text; text++) {
        if (isspace((unsigned char)*text))
            *text = ' ';
        else if (iscntrl((unsigned char)*text) && *text != '\033')
            return false;
    }
    return true;
}

/* NULL unless there is text at `address`. It ends at a NUL, or after `room` bytes. */
static const char *read_text(struct dump *dump, struct remote remote, uint64_t address,
                             uint64_t room)
{
    char text[LONGEST_STRING + 1];
    size_t size = remote_read(remote, address, text, MIN(room, sizeof text));
    size_t length = strnlen(text, size);
    bool is_cut = length == size && (size < room || size > LONGEST_STRING);
    text[MIN(length, LONGEST_STRING)] = '\0';
    return size && flatten(text) ? dump_text(dump, "%s%s", text, is_cut ? "..." : "") : NULL;
}

/* Printable ASCII followed by NULs: more likely a short char array than a dangling pointer. */
static bool looks_like_letters(uint64_t word)
{
    while (word >= 0x100 && isascii(word & 0xff) && isprint(word & 0xff))
        word >>= 8;
    return word < 0x80 && isprint((int)word);
}

/* Symbols have no types. One of a pointer's size is taken for a pointer if it points to readable
 * memory. */
static void read_variable(struct dump *dump, struct remote remote, uint64_t address, uint64_t size,
                          struct dump_string *string)
{
    uint64_t pointer = 0;
    char first;
    if (remote_read(remote, address, &pointer, MIN(size, sizeof pointer)) == 0) {
        string->problem = "its memory could not be read";
    } else if (size != sizeof pointer) {
        string->value = read_text(dump, remote, address, size);
        string->problem = string->value ? NULL : "it holds no text";
    } else if (!pointer) {
        string->problem = "it is NULL";
    } else {
        if (remote_read(remote, pointer, &first, 1))
            string->value = read_text(dump, remote, pointer, UINT64_MAX);
        else if (looks_like_letters(pointer))
            string->value = read_text(dump, remote, address, size);
        if (!string->value)
            string->problem = dump_text(dump, "it holds 0x%" PRIx64 ", where no text is", pointer);
    }
}

struct dump_string global_string_read(struct dump *dump, const struct inspected_process *process,
                                      const char *symbol, const struct debug_search *search)
{
    struct dump_string string = {.symbol = dump_text(dump, "%s", symbol)};
    if (!arrlenu(process->threads)) {
        string.problem = "the process could not be read";
        return string;
    }
    const struct module *unreadable = NULL;
    /* The program comes first: where it has a copy of a library's variable, only that is used. */
    struct definition found = find_among(process->space, CODE_PROGRAM, symbol, search, &unreadable);
    if (!found.count && !unreadable)
        found = find_among(process->space, CODE_LIBRARY, symbol, search, &unreadable);

    if (!found.count && unreadable)
        string.problem = dump_text(dump, "it may be in %s, which could not be read",
                                   text_base_name(module_path(unreadable)));
    else if (!found.count)
        string.problem = "no variable has this name; if the program is stripped, install its "
                         "debug files or give --debug-dir";
    else if (found.count > 1)
        string.problem = dump_text(dump, "%zu variables have this name, one of them in %s",
                                   found.count, text_base_name(module_path(found.region->module)));
    else if (found.variable.is_thread_local)
        string.problem = "it is thread-local, and only globals can be read";
    else
        read_variable(dump, process->threads[0].remote,
                      address_in_process(found.variable.start, found.region->bias),
                      found.variable.size, &string);
    return string;
}
