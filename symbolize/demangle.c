#include "symbolize/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

struct output {
    char *text; /* array */
    jmp_buf too_long;
};

typedef int demangler(const char *symbol, int options, demangle_callbackref emit, void *context);

/* Cuts one suffix that gcc or clang gives to a copy or a part of a function. Most count only with
 * their number, since Go's names hold dots too. */
static bool cut_clone_suffix(char *name)
{
    static const char *const numbered[] = {".isra",       ".constprop", ".part",
                                           ".cold",       ".llvm",      ".lto_priv",
                                           ".localalias", ".__uniq",    ".specialized"};
    char *dot = strrchr(name, '.');
    if (!dot || dot == name)
        return false;
    if (!strcmp(dot, ".cold") || !strcmp(dot, ".localalias")) {
        *dot = '\0';
        return true;
    }
    if (!dot[1] || dot[1 + strspn(dot + 1, "0123456789")])
        return false;
    for (size_t i = 0; i < COUNT_OF(numbered); i++) {
        size_t length = strlen(numbered[i]);
        if ((size_t)(dot - name) > length && !memcmp(dot - length, numbered[i], length)) {
            *(dot - length) = '\0';
            return true;
        }
    }
    return false;
}

/* libiberty's callbacks cannot refuse more text, so the only way to stop is to jump out. */
static void collect(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    if (arrlenu(output->text) + size > DEMANGLE_LONGEST_NAME)
        longjmp(output->too_long, 1);
    if (size)
        memcpy(arraddnptr(output->text, size), piece, size);
}

static bool attempt(demangler *method, int options, const char *symbol, struct output *output)
{
    array_clear(output->text);
    if (setjmp(output->too_long))
        return false;
    return method(symbol, options, collect, output) && arrlenu(output->text) > 0;
}

char *demangle_original(const char *symbol)
{
    /* glibc gives its own calls to a function this second name. */
    static const char internal[] = "__GI_";
    if (text_starts_with(symbol, internal) && symbol[strlen(internal)])
        symbol += strlen(internal);
    char *name = memory_copy_text(symbol);
    if (strlen(name) <= DEMANGLE_LONGEST_SYMBOL)
        while (cut_clone_suffix(name))
            continue;
    return name;
}

char *demangle(const char *symbol)
{
    char *name = demangle_original(symbol);
    if (strlen(name) > DEMANGLE_LONGEST_SYMBOL)
        return name;

    /* Rust's legacy symbols are valid C++ too, so Rust goes first. libiberty's own limit refuses
     * C++ symbols over 1 KiB, which templates pass; ours bounds its stack instead. */
    struct output output = {0};
    if (attempt(rust_demangle_callback, DMGL_NO_OPTS, name, &output) ||
        attempt(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, name, &output)) {
        free(name);
        name = memory_format("%.*s", (int)arrlenu(output.text), output.text);
    }
    arrfree(output.text);
    return name;
}
