#include "flamegraph/palettes.h"

#include <string.h>

#include "base/array.h"
#include "base/random.h"
#include "base/text.h"

enum hue { HOT, MEM, IO, RED, GREEN, BLUE, AQUA, YELLOW, PURPLE, ORANGE, GREY };

/* A name's shade lies between the two ends. */
static const uint32_t ranges[][2] = {
    [HOT] = {0xf2603c, 0xfbd24a},    [MEM] = {0x4cc96a, 0x6fe3d2},
    [IO] = {0x8f96e8, 0xb9c8f7},     [RED] = {0xec6660, 0xf9a29a},
    [GREEN] = {0x56bd5c, 0xa4e58f},  [BLUE] = {0x6c9cf0, 0xaccbfa},
    [AQUA] = {0x46bfc7, 0x9ce8e6},   [YELLOW] = {0xd6bd35, 0xf3e670},
    [PURPLE] = {0xbb78de, 0xe0b0f2}, [ORANGE] = {0xec8a2b, 0xfbbb6c},
    [GREY] = {0xb4b4b4, 0xb4b4b4},
};

static bool is_java(const char *name)
{
    static const char *const packages[] = {"java/", "javax/", "jdk/", "net/",
                                           "org/",  "com/",   "io/",  "sun/"};
    for (size_t i = 0; i < COUNT_OF(packages); i++)
        if (text_starts_with(name + (*name == 'L'), packages[i]))
            return true;
    return strstr(name, ":::");
}

static enum hue native_hue(const struct view_frame *frame)
{
    if (frame->kind == CODE_KERNEL)
        return ORANGE;
    return strstr(frame->label, "::") ? YELLOW : RED;
}

static enum hue java_hue(const struct view_frame *frame)
{
    if (frame->mark == MARK_INLINED)
        return AQUA;
    return frame->kind == CODE_JIT || frame->kind == CODE_JAVA || is_java(frame->label)
               ? GREEN
               : native_hue(frame);
}

static enum hue js_hue(const struct view_frame *frame)
{
    const char *slash = strchr(frame->label, '/');
    if (frame->kind == CODE_JAVASCRIPT || (slash && strstr(slash, ".js")))
        return GREEN;
    bool is_builtin = strchr(frame->label, ':') && !strstr(frame->label, "::");
    return frame->kind == CODE_JIT || is_builtin ? AQUA : native_hue(frame);
}

static enum hue perl_hue(const struct view_frame *frame)
{
    bool is_perl = strstr(frame->label, "Perl") || strstr(frame->label, ".pl");
    return is_perl && !strstr(frame->label, "::") ? GREEN : native_hue(frame);
}

static enum hue chain_hue(const struct view_frame *frame)
{
    return frame->mark == MARK_WAKER ? AQUA : BLUE;
}

static const struct scheme {
    const char *name;
    enum hue hue;                                       /* the root's, if there is a `choose` */
    enum hue (*choose)(const struct view_frame *frame); /* NULL if one hue serves all */
} schemes[] = {
    {"hot", HOT, NULL},       {"mem", MEM, NULL},         {"io", IO, NULL},
    {"wakeup", AQUA, NULL},   {"chain", BLUE, chain_hue}, {"java", RED, java_hue},
    {"js", RED, js_hue},      {"perl", RED, perl_hue},    {"red", RED, NULL},
    {"green", GREEN, NULL},   {"blue", BLUE, NULL},       {"aqua", AQUA, NULL},
    {"yellow", YELLOW, NULL}, {"purple", PURPLE, NULL},   {"orange", ORANGE, NULL},
};

struct pin {
    char *key;
    uint32_t value;
};

struct palette {
    const struct scheme *scheme;
    uint64_t seed;
    struct pin *pins; /* stb_ds string map, in order of arrival */
};

struct palette *palette_create(const char *scheme, uint64_t seed)
{
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (strcmp(scheme, schemes[i].name) != 0)
            continue;
        struct palette *palette = NEW(struct palette);
        *palette = (struct palette){.scheme = &schemes[i], .seed = seed};
        sh_new_arena(palette->pins);
        return palette;
    }
    return NULL;
}

void palette_destroy(struct palette *palette)
{
    shfree(palette->pins);
    free(palette);
}

static uint32_t blend(const uint32_t ends[2], double part)
{
    uint32_t colour = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        double from = ends[0] >> shift & 0xff, to = ends[1] >> shift & 0xff;
        colour |= (uint32_t)(from + (to - from) * part) << shift;
    }
    return colour;
}

uint32_t palette_colour(const struct palette *palette, const struct view_frame *frame)
{
    const struct scheme *scheme = palette->scheme;
    if (!frame)
        return blend(ranges[scheme->hue], 0.5);
    /* Tools put these between a stack's kernel and user parts, and before its waker. */
    if (strcmp(frame->name, "-") == 0 || strcmp(frame->name, "--") == 0)
        return ranges[GREY][0];
    struct pin *pins = palette->pins;
    ptrdiff_t pinned = shgeti(pins, frame->name);
    if (pinned >= 0)
        return pins[pinned].value;
    uint64_t state = palette->seed ^ hash_bytes(frame->name, strlen(frame->name));
    return blend(ranges[scheme->choose ? scheme->choose(frame) : scheme->hue],
                 random_fraction(&state));
}

void palette_pin(struct palette *palette, const char *name, uint32_t colour)
{
    if (shgeti(palette->pins, name) < 0)
        shput(palette->pins, name, colour);
}

/* Parses "R,G,B)". */
static bool parse_channels(const char *text, uint32_t *colour)
{
    *colour = 0;
    for (const char *ending = ",,)"; *ending; ending++) {
        char *end;
        unsigned long channel = strtoul(text, &end, 10);
        if (end == text || *end != *ending || channel > 0xff)
            return false;
        *colour = *colour << 8 | (uint32_t)channel;
        text = end + 1;
    }
    return true;
}

bool palette_read_map(struct palette *palette, FILE *stream, const char *path, struct error *error)
{
    static const char arrow[] = "->rgb(";
    SCOPED(pointer_free) char *line = NULL;
    size_t room = 0;
    for (size_t number = 1; getline(&line, &room, stream) >= 0; number++) {
        char *name = line + (text_starts_with(line, "\xef\xbb\xbf") ? 3 : 0), *last = NULL;
        if (!name[strspn(name, " \t\r\n")])
            continue;
        for (char *next = name; (next = strstr(next, arrow)); next++)
            last = next;
        uint32_t colour;
        if (!last || !parse_channels(last + strlen(arrow), &colour))
            return error_set(error, "%s:%zu is not 'NAME->rgb(R,G,B)'; correct or remove the line",
                             path, number);
        *last = '\0';
        palette_pin(palette, name, colour);
    }
    return !ferror(stream) || error_set(error, "cannot read %s: %m", path);
}

void palette_write_map(const struct palette *palette, FILE *stream)
{
    for (size_t i = 0; i < shlenu(palette->pins); i++) {
        uint32_t colour = palette->pins[i].value;
        fprintf(stream, "%s->rgb(%u,%u,%u)\n", palette->pins[i].key, colour >> 16,
                colour >> 8 & 0xff, colour & 0xff);
    }
}
