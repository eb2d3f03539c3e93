#include "profile/formats/backtrace_frame.h"

#include <ctype.h>

#include "base/text.h"
#include "profile/formats/signature.h"
#include "profile/formats/text_lines.h"

/* The length of "0x" and its digits, or 0. */
static size_t address_size(const char *text)
{
    size_t digits = text_starts_with(text, "0x") ? strspn(text + 2, TEXT_HEX_DIGITS) : 0;
    return digits ? digits + 2 : 0;
}

static size_t number_size(const char *line)
{
    size_t size = *line == '#' ? 1 + strspn(line + 1, TEXT_DIGITS) : 0;
    return size > 1 && line[size] == ' ' ? size + strspn(line + size, " ") : 0;
}

enum backtrace_tool backtrace_frame_tool(const char *line, size_t *number)
{
    const char *rest = line + number_size(line), *after = rest + address_size(rest);
    if (rest == line)
        return after > rest && text_starts_with(after, ": ") &&
                       (isalpha((unsigned char)after[2]) || after[2] == '_' || after[2] == '?')
                   ? BACKTRACE_PSTACK
                   : BACKTRACE_NONE;
    *number = (size_t)text_line_id(line + 1);
    if (after == rest || text_starts_with(after, " in ") || strcmp(after, " in") == 0)
        return BACKTRACE_GDB;
    return !*after || *after == ' ' ? BACKTRACE_EU_STACK : BACKTRACE_NONE;
}

/* The end of the line is read first, since the arguments may hold any text. */
static const char *cut_gdb_place(struct profile *profile, char *text, struct text_frame *frame)
{
    if (text_ends_with(text, ")") && !text_line_cut(text, " (deleted)"))
        return "";
    char *file = text_line_find_last(text, ") at "), *module = text_line_find_last(text, ") from ");
    if (module && (!file || module > file)) {
        module[1] = '\0';
        return module + strlen(") from ");
    }
    if (file && (frame->line = text_line_cut_number(file))) {
        frame->file = profile_add_string(profile, file + strlen(") at "));
        file[1] = '\0';
    }
    return "";
}

static const char *cut_eu_stack_module(char *text)
{
    text_line_cut(text, " (deleted)");
    char *dash = text_line_find_last(text, " - ");
    if (!dash || (dash[3] != '/' && dash[3] != '[' && strpbrk(dash + 3, " )>")))
        return "";
    *dash = '\0';
    return text_starts_with(dash + 3, "[vdso") ? "[vdso]" : dash + 3; /* which has the PID too */
}

static string_id add_name(struct profile *profile, char *text, const char *module)
{
    text += strspn(text, " ");
    struct signature_name name = signature_find_name(text);
    text[name.end] = '\0';
    text += name.start;
    char *version = strchr(text, '@');
    if (version && strcmp(version, "@plt") != 0)
        *version = '\0';
    return text[strspn(text, "?")] ? profile_add_string(profile, text)
                                   : text_stack_add_unnamed(profile, module);
}

struct backtrace_frame backtrace_frame_parse(struct profile *profile, enum backtrace_tool tool,
                                             char *line)
{
    struct backtrace_frame frame = {0};
    const char *module = "";
    char *text = line + number_size(line);
    if (address_size(text))
        frame.address = strtoull(text, &text, 16);
    if (tool == BACKTRACE_GDB) {
        text = text_line_skip(text, " in ");
        frame.is_marker = *text == '<' && text_ends_with(text, ">");
        module = cut_gdb_place(profile, text, &frame.text);
    } else if (tool == BACKTRACE_EU_STACK) {
        text = text_line_skip(text, " - 1");
        module = cut_eu_stack_module(text);
    } else {
        text += *text == ':';
        char *offset = strstr(text, " + 0x");
        if (offset)
            *offset = '\0';
    }
    frame.text.name = add_name(profile, text, module);
    frame.text.mapping = text_stack_add_module(profile, module);
    return frame;
}
