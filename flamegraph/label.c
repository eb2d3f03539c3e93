#include "flamegraph/label.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "flamegraph/columns.h"

enum { RUST_HASH_DIGITS = 16, DEEPEST_TYPE = 8 };

static const char hex_digits[] = "0123456789abcdef";

struct shortener {
    const char *at, *end;
    char *label; /* array */
    int depth;   /* of Rust's types within types */
};

static inline bool starts_with(const char *text, const char *prefix)
{
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter & 0x80;
}

static char last_letter(const struct shortener *state)
{
    return arrlenu(state->label) ? arrlast(state->label) : '\0';
}

static void put(struct shortener *state, const char *text)
{
    for (; *text; text++)
        arrput(state->label, *text);
}

static void copy_until(struct shortener *state, const char *end)
{
    ptrdiff_t size = MIN(end, state->end) - state->at;
    if (size <= 0)
        return;
    memcpy(arraddnptr(state->label, (size_t)size), state->at, (size_t)size);
    state->at += size;
}

/* The length of "operator<<" and the like, whose brackets have no partner; 0 for other text. */
static size_t operator_length(const char *text)
{
    static const char *const signs[] = {
        "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">", "/"};
    if (*text != 'o' || !starts_with(text, "operator"))
        return 0;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (starts_with(text + strlen("operator"), signs[i]))
            return strlen("operator") + strlen(signs[i]);
    return 0;
}

/* Finds the first `stop` outside brackets. Failing that, returns the first unmatched closing
 * bracket, or `end`. */
static const char *scan(const char *at, const char *end, const char *stop)
{
    int angles = 0, others = 0; /* inside () or [], '<' may be the less-than operator */
    while (at < end) {
        if (stop && !angles && !others && starts_with(at, stop))
            return at;
        size_t opaque = starts_with(at, "->") ? 2 : is_word(at[-1]) ? 0 : operator_length(at);
        if (!opaque) {
            others += !!strchr("([{", *at) - !!strchr(")]}", *at);
            angles += others ? 0 : (*at == '<') - (*at == '>');
            if (others < 0 || angles < 0)
                return at;
        }
        at += opaque ? opaque : 1;
    }
    return end;
}

static void shorten(struct shortener *state);

/* Rust's <Type as Trait>, <impl Trait for Type> and <Type> all become Type. */
static void keep_type(struct shortener *state, const char *close)
{
    const char *start = state->at + 1, *end = state->end;
    if (starts_with(start, "impl ")) {
        const char *word = scan(start, close, " for ");
        start = word < close ? word + strlen(" for ") : start + strlen("impl ");
        array_clear(state->label); /* the type has a path of its own */
    }
    state->at = start;
    state->end = scan(start, close, " as ");
    state->depth++;
    shorten(state);
    state->depth--;
    state->end = end;
}

static void shorten_angles(struct shortener *state, const char *close)
{
    char before = last_letter(state);
    bool is_qualifier = starts_with(close, ">::");
    bool is_type = is_qualifier && (!before || (before == ':' && starts_with(state->at, "<impl ")));
    if (is_type && state->depth < DEEPEST_TYPE) {
        keep_type(state, close);
    } else if (!is_qualifier && (!before || before == '.' || starts_with(state->at, "<init>") ||
                                 starts_with(state->at, "<anonymous>"))) {
        copy_until(state, close + 1); /* a name in itself, as in Python, Java and JavaScript */
    } else {
        if (before == ':' && arrlenu(state->label) > 2)
            arrsetlen(state->label, arrlenu(state->label) - 2);
        put(state, "<…>");
    }
}

/* C++'s ABI tags, and the hashes of Rust's crates. */
static bool is_tag(const char *text, const char *end)
{
    return starts_with(text, "abi:") ||
           (end - text >= RUST_HASH_DIGITS / 2 && text + strspn(text, hex_digits) == end);
}

static void shorten_brackets(struct shortener *state)
{
    const char *open = state->at, *close = scan(open + 1, state->end, NULL);
    bool follows_name = last_letter(state) && !strchr(" .:{", last_letter(state));
    if (close == state->end) {
        if (*open == '<' && follows_name) { /* cut short by another tool */
            put(state, "<…");
            state->at = close;
        }
        copy_until(state, close);
        return;
    }
    if (*open == '<')
        shorten_angles(state, close);
    else if (!follows_name)
        copy_until(state, close + 1); /* Go's (*T), [unknown], (file:line) */
    else if (*open == '[' && !is_tag(open + 1, close))
        put(state, close == open + 1 ? "[]" : "[…]");
    state->at = close + 1;
    if (*open == '(' && starts_with(state->at, " const"))
        state->at += strlen(" const");
}

static void drop_directory(struct shortener *state)
{
    while (last_letter(state) && last_letter(state) != ' ')
        (void)arrpop(state->label);
    state->at++;
}

/* Skips a whole word, or else one character. Nothing that we shorten starts inside a word. */
static const char *end_of_word(const char *at, const char *end)
{
    if (!is_word(*at))
        return at + 1;
    while (at < end && is_word(*at))
        at++;
    return at;
}

static void shorten(struct shortener *state)
{
    static const char anonymous[] = "(anonymous namespace)::";
    while (state->at < state->end) {
        const char *at = state->at;
        size_t sign = is_word(last_letter(state)) ? 0 : operator_length(at);
        if (sign) {
            copy_until(state, at + sign);
            state->at += starts_with(state->at, " <");
        } else if (starts_with(at, anonymous)) {
            state->at += strlen(anonymous);
        } else if (strchr("<([", *at)) {
            shorten_brackets(state);
        } else if (*at == '/' && (isalpha((unsigned char)at[1]) || at[1] == '_')) {
            drop_directory(state);
        } else {
            copy_until(state, end_of_word(at, state->end));
        }
    }
}

static const char *end_before_suffixes(const char *name)
{
    const char *end = name + strlen(name);
    if (end - name > 4 && starts_with(end - 4, "_[") && strchr("kjiw", end[-2]) && end[-1] == ']')
        end -= 4;
    if (end - name <= RUST_HASH_DIGITS + 3)
        return end;
    const char *hash = end - RUST_HASH_DIGITS;
    bool is_hash = starts_with(hash - 3, "::h") && strspn(hash, hex_digits) == RUST_HASH_DIGITS;
    return is_hash ? hash - 3 : end;
}

char *label_shorten(const char *name)
{
    struct shortener state = {.at = name, .end = end_before_suffixes(name)};
    arrsetcap(state.label, strlen(name) + 1);
    shorten(&state);
    arrput(state.label, '\0');
    char *label = memory_copy_text(*state.label ? state.label : name);
    arrfree(state.label);
    return label;
}

/* Names of closures and of compiler-made clones mean nothing without the name before them. */
static bool stands_alone(const char *rest)
{
    static const char *const dependents[] = {"{",     "operator()", "$_",        "cold",  "part.",
                                             "isra.", "constprop.", "lto_priv.", "llvm.", "func1",
                                             "func2", "func3",      "<"};
    for (size_t i = 0; i < COUNT_OF(dependents); i++)
        if (starts_with(rest, dependents[i]))
            return false;
    return *rest && !isdigit((unsigned char)*rest);
}

const char *label_drop_qualifiers(const char *label, int room)
{
    if (strstr(label, "+0x")) /* "libc.so.6+0x10" has dots, but no qualifiers */
        return label;
    long length = columns_of(label), passed = 0;
    const char *rest = label;
    bool has_space = false; /* dots after a space belong to a file name */
    for (const char *at = label; *at && length > room; at++) {
        if (starts_with(at, "operator ")) /* a conversion's type is part of its name */
            break;
        has_space |= *at == ' ';
        passed += columns_at(at);
        bool ends_qualifier =
            at > label && ((*at == '.' && !has_space) || starts_with(at - 1, "::"));
        if (ends_qualifier && stands_alone(at + 1)) {
            rest = at + 1;
            length -= passed;
            passed = 0;
        }
    }
    return rest;
}
