#include "symbolize/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"

struct output {
    char *text; /* array */
    jmp_buf too_long;
};

typedef int demangler(const char *symbol, int options, demangle_callbackref emit, void *context);

/* What gcc, LLVM and BOLT add to the name of a copy or a part of a function. Most count only with
 * their number, since Go's names hold dots too. */
static const struct {
    const char *text;
    bool needs_number;
} clone_suffixes[] = {
    {".__part", true},      {".__uniq", true},    {".argelim", false},    {".argprom", false},
    {".cfi", false},        {".clone", true},     {".cold", false},       {".constprop", true},
    {".content", true},     {".eh", false},       {".isra", true},        {".llvm", true},
    {".localalias", false}, {".lto_priv", true},  {".memprof", true},     {".org", true},
    {".part", true},        {".simdclone", true}, {".specialized", true}, {".warm", false},
};

/* How the names of outlined loops and OpenMP regions go on after their function's. Other threads
 * run these with no frame of that function above, so each keeps a name of its own. */
static const char *const region_marks[] = {"._omp_", ".omp_", "._loopfn."};

static const char *find_region_mark(const char *name)
{
    const char *mark = NULL;
    for (size_t i = 0; !mark && i < COUNT_OF(region_marks); i++)
        mark = strstr(name, region_marks[i]);
    return mark;
}

bool demangle_is_mangled(const char *symbol)
{
    return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
}

static bool cut_clone_suffix(char *name)
{
    char *dot = strrchr(name, '.');
    if (!dot || dot == name)
        return false;
    bool has_number = dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];
    char *end = has_number ? dot : dot + strlen(dot);
    for (size_t i = 0; i < COUNT_OF(clone_suffixes); i++) {
        size_t length = strlen(clone_suffixes[i].text);
        if ((has_number || !clone_suffixes[i].needs_number) && (size_t)(end - name) > length &&
            !memcmp(end - length, clone_suffixes[i].text, length)) {
            *(end - length) = '\0';
            return true;
        }
    }
    /* A number alone tells nested functions, or static ones under LTO, from their namesakes. */
    if (!has_number || strchr(name, '.') != dot)
        return false;
    *dot = '\0';
    return true;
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

    /* libiberty drops any suffix. */
    const char *region = find_region_mark(name);

    /* Rust's legacy symbols are valid C++ too, so Rust goes first. libiberty's own limit refuses
     * C++ symbols over 1 KiB, which templates pass; ours bounds its stack instead. */
    struct output output = {0};
    if (attempt(rust_demangle_callback, DMGL_NO_OPTS, name, &output) ||
        attempt(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, name, &output)) {
        char *mangled = name; /* which holds `region` */
        name = memory_format("%.*s%s", (int)arrlenu(output.text), output.text, region ?: "");
        free(mangled);
    }
    arrfree(output.text);
    return name;
}
