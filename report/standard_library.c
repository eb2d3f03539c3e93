#include "report/standard_library.h"

#include "base/array.h"
#include "base/text.h"
#include "profile/language.h"

#define STARTS_WITH_ANY(text, prefixes) starts_with_any(text, prefixes, COUNT_OF(prefixes))

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(text, prefixes[i]))
            return true;
    return false;
}

/* Names and files count too, since templates and static links put such code in the program. */
bool standard_library_has(const char *function, const char *module, const char *file)
{
    static const char *const modules[] = {"libc.so",   "libc-",    "libpthread", "libstdc++", "ld-",
                                          "libc++.so", "libgcc_s", "[vdso]",     "libjvm.so"};
    static const char *const names[] = {
        "std::", "core::",   "alloc::",  "<std::",   "<core::",  "<alloc::",  "__",
        "_IO_",  "pthread_", "runtime.", "runtime/", "syscall.", "internal/", "sync."};
    static const char *const files[] = {"/usr/include/", "/rustc/"};
    if (language_of_module(module))
        return language_is_standard(language_of_module(module), function, file);
    return (module && strstr(module, "/lib-dynload/")) ||
           (module && STARTS_WITH_ANY(text_base_name(module), modules)) ||
           STARTS_WITH_ANY(function, names) || STARTS_WITH_ANY(file, files) ||
           (file && strstr(file, "/include/c++/")) || strcmp(function, "_start") == 0;
}
