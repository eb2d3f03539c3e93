#include "cli/common/fallback_save.h"

#include "base/memory.h"
#include "cli/cli.h"
#include "cli/common/outputs.h"

static bool save_in(const char *directory, const struct view *view, const char *stem)
{
    SCOPED(pointer_free) char *folder = memory_format("%s/stacktap-XXXXXX", directory);
    if (!mkdtemp(folder))
        return false;
    SCOPED(pointer_free) char *path = memory_format("%s/%s.pb.gz", folder, stem);
    struct error ignored;
    if (!output_write(&(struct output){path, format_named("pprof"), NULL}, view, &ignored)) {
        rmdir(folder);
        return false;
    }
    cli_say("the samples were saved in %s", path);
    return true;
}

/* The last resort is in memory, since the temporary directory is often on the disk that filled. */
bool fallback_save(const struct view *view, const char *stem)
{
    const char *directory = getenv("TMPDIR");
    return save_in(directory ? directory : P_tmpdir, view, stem) || save_in("/dev/shm", view, stem);
}
