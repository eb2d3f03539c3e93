#include "unwind/frame_file.h"

#include <libelf.h>
#include <limits.h>
#include <stdio.h>

#include "base/array.h"
#include "base/id_index.h"
#include "base/regular_file.h"
#include "base/scope.h"
#include "base/text.h"

/* The proxy is also given the module's handle and, for DEBUG_IN_ROOT, the root. */
struct request {
    struct debug_place place;
    char directory[PATH_MAX], module_path[PATH_MAX];
};

static void look(void *data, struct proxy_fds *fds)
{
    struct request *request = data;
    request->place.directory = request->directory;
    struct module *module = module_create(regular_file_reopen(fds->given[0]), request->module_path);
    struct root *root = fds->given[1] < 0 ? NULL : root_create(fd_take(&fds->given[1]), "");
    Elf *elf = module_open_elf(module);
    struct debug_query query = debug_query_for(module, elf);
    query.root = root;
    query.needs_frames = true;
    SCOPED(debug_match_clear)
    struct debug_match match = debug_search_find_in(request->place, &query);
    if (match.fd >= 0)
        fds->result = regular_file_handle(match.fd);
    elf_end(elf);
    root_release(root);
    module_release(module);
}

/* Only a mount could tell its device, so the folder stands for that. It is never the module's own
 * blockage, since the module can still be read while a folder of debug files hangs. */
static struct blockage blockage_of(const struct module *module, struct debug_place place)
{
    const char *path = module_path(module);
    SCOPED(pointer_free)
    char *name =
        place.directory ? memory_copy_text(place.directory)
        : place.kind == DEBUG_IN_ROOT
            ? memory_copy_text("the debug files in a target's root")
            : memory_format("the debug files in %.*s", (int)(text_base_name(path) - path), path);
    int root = place.kind == DEBUG_IN_ROOT ? root_descriptor(module_root(module)) : -1;
    return blockage_of_file(hash_pair(hash_bytes(name, strlen(name)), (uint64_t)root), name);
}

static struct frame_file find_in(const struct module *module, struct debug_place place)
{
    struct frame_file file = {-1, blockage_of(module, place)};
    SCOPED(proxy_release) struct proxy *proxy = proxy_acquire();
    if (!proxy)
        return file;
    const struct root *root = place.kind == DEBUG_IN_ROOT ? module_root(module) : NULL;
    struct request *request = proxy_data(proxy);
    request->place = place;
    snprintf(request->directory, PATH_MAX, "%s", place.directory ?: "");
    snprintf(request->module_path, PATH_MAX, "%s", root_inner_path(root, module_path(module)));
    struct proxy_fds fds = {{module_descriptor(module), root_descriptor(root)}, -1};
    if (blockage_call(&proxy, look, &fds, file.blockage))
        file.handle = fds.result;
    return file;
}

struct frame_file frame_file_find(const struct module *module, const struct debug_search *search)
{
    SCOPED(array_free)
    struct debug_place *places = debug_search_places(search, module_root(module));
    struct frame_file file = {.handle = -1};
    for (size_t i = 0; file.handle < 0 && i < arrlenu(places); i++)
        file = find_in(module, places[i]);
    return file;
}
