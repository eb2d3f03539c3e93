#include "inspect/waits/function_name.h"

#include <ctype.h>

#include "base/text.h"

struct function_name function_name_of_c(const char *name)
{
    struct function_name plain = {""};
    size_t length = strcspn(name, ".@");
    while (length && isdigit((unsigned char)name[length - 1]))
        length--;
    if (length < sizeof plain.text)
        memcpy(plain.text, name, length);
    return plain;
}

struct function_name function_name_of_rust(const char *name)
{
    struct function_name plain = {""};
    size_t length = 0, depth = 0;
    for (const char *at = name + (*name == '<'); *at; at++) {
        if (text_starts_with(at, "::<"))
            at += strlen("::");
        if (*at == '<')
            depth++;
        else if (*at == '>')
            depth -= depth && at[-1] != '-'; /* not the arrow of a function's type */
        else if (!depth && length + 1 == sizeof plain.text)
            return (struct function_name){""};
        else if (!depth)
            plain.text[length++] = *at;
    }
    return plain;
}

static bool matches(const char *text, const char *word, size_t size)
{
    const char *star = memchr(word, '*', size);
    size_t length = strlen(text);
    if (!star)
        return length == size && memcmp(text, word, size) == 0;
    size_t before = (size_t)(star - word), after = size - before - 1;
    return length >= before + after && memcmp(text, word, before) == 0 &&
           memcmp(text + length - after, star + 1, after) == 0;
}

bool function_name_is_in(const struct function_name *name, const char *list)
{
    const char *bare = name->text + strspn(name->text, "_");
    if (bare > name->text && text_starts_with(bare, "GI_"))
        bare += strlen("GI") + strspn(bare + strlen("GI"), "_");
    for (const char *word = list; *word; word += strspn(word, " ")) {
        size_t size = strcspn(word, " ");
        if (matches(*word == '_' ? name->text : bare, word, size))
            return true;
        word += size;
    }
    return false;
}
