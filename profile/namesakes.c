#include "profile/namesakes.h"

#include "base/array.h"

/* Of a path's parts. Past this, the whole path is used. */
enum { MOST_PARTS = 4 };

void namesakes_clear(struct namesakes *namesakes)
{
    interner_clear(&namesakes->endings);
    interner_clear(&namesakes->functions);
    arrfree(namesakes->counts);
}

static uint32_t add_pair(struct interner *pairs, const char *name, const char *ending)
{
    SCOPED(pointer_free) char *key = memory_format("%s%c%s", name, '\0', ending);
    return interner_add(pairs, key, strlen(name) + 1 + strlen(ending));
}

static uint32_t *count_of(struct namesakes *namesakes, const char *name, const char *ending)
{
    uint32_t id = add_pair(&namesakes->endings, name, ending);
    if (id >= arrlenu(namesakes->counts))
        arrput(namesakes->counts, 0);
    return &namesakes->counts[id];
}

/* One more part of the path. */
static const char *lengthen(const char *file, const char *ending)
{
    const char *slash = ending > file ? memrchr(file, '/', (size_t)(ending - 1 - file)) : NULL;
    return slash ? slash + 1 : file;
}

static void add_function(struct namesakes *namesakes, const char *name, const char *file)
{
    size_t known = interner_count(&namesakes->functions);
    if (add_pair(&namesakes->functions, name, file) < known)
        return;
    const char *ending = strchr(file, '\0');
    ++*count_of(namesakes, name, ending);
    for (int parts = 0; parts < MOST_PARTS && ending > file; parts++)
        ++*count_of(namesakes, name, ending = lengthen(file, ending));
}

void namesakes_add(struct namesakes *namesakes, const struct profile *profile)
{
    SCOPED(array_free) enum frame_sort *sorts = language_sort_locations(profile);
    for (uint32_t id = 0; id < arrlenu(sorts); id++) {
        struct profile_lines lines = profile_lines(profile, id);
        for (size_t i = 0; sorts[id] != SORT_PLUMBING && i < lines.count; i++) {
            const struct profile_function *function = &profile->functions[lines.lines[i].function];
            add_function(namesakes, profile_string(profile, function->name),
                         sorts[id] == SORT_LANGUAGE ? profile_string(profile, function->file) : "");
        }
    }
}

const char *namesakes_ending(struct namesakes *namesakes, const char *name, const char *file)
{
    const char *ending = strchr(file, '\0');
    for (int parts = 0; ending > file && *count_of(namesakes, name, ending) > 1; parts++)
        ending = parts < MOST_PARTS ? lengthen(file, ending) : file;
    return ending;
}
