#include "profile/formats/signature.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"

/* Steps over "operator" and any sign of it that would otherwise count as a bracket. */
static const char *skip_operator(const char *text, const char *at)
{
    static const char *const signs[] = {"()", "<=>", "<<", ">>", "->", "<", ">"};
    if (!text_starts_with(at, "operator") ||
        (at > text && (isalnum((unsigned char)at[-1]) || at[-1] == '_')))
        return at;
    at += strlen("operator");
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (text_starts_with(at, signs[i]))
            return at + strlen(signs[i]);
    return at;
}

/* What follows the parenthesis that closes the one at `at`, or the end of the text. */
static const char *skip_parentheses(const char *at)
{
    size_t depth = 0;
    do
        depth += (size_t)((*at == '(') - (*at == ')'));
    while (*++at && depth);
    return at;
}

/* As in "(anonymous namespace)::f", "main()::{lambda()#1}" and Go's "http.(*Client).Do". */
static bool is_part_of_name(const char *text, const char *open, const char *after)
{
    static const char decltype[] = "decltype ";
    if (open == text || open[-1] == '.' || text_starts_with(open, "(anonymous namespace)"))
        return true;
    if (open[-1] == ' ')
        return (size_t)(open - text) >= strlen(decltype) &&
               text_starts_with(open - strlen(decltype), decltype);
    return text_starts_with(after, "::") || text_starts_with(after, " const::");
}

struct signature_name signature_find_name(const char *text)
{
    const char *at = text, *start = text;
    bool has_operator = false;
    for (size_t depth = 0; *at;) {
        const char *after = *at == '(' ? skip_parentheses(at) : skip_operator(text, at);
        if (*at == '(' && !depth && !is_part_of_name(text, at, after))
            break;
        if (after > at) {
            has_operator |= *at != '(';
            at = after;
            continue;
        }
        if (*at == '<' || *at == '{')
            depth++;
        else if (depth && (*at == '}' || (*at == '>' && at[-1] != '-')))
            depth--;
        else if (*at == ' ' && !depth && !has_operator && !text_starts_with(at, " const::"))
            start = at + 1;
        at++;
    }
    bool has_return_type = *at && at > text && at[-1] == '>';
    /* With unbalanced brackets, the arguments must still stay out of the name. */
    const char *arguments = *at || !strchr(text, '=') ? NULL : strstr(text, " (");
    for (at = arguments ? arguments : at; at > text && at[-1] == ' ';)
        at--;
    return (struct signature_name){has_return_type ? (size_t)(start - text) : 0,
                                   (size_t)(at - text)};
}
