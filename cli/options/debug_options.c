#include "cli/options/debug_options.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/parse_worker.h"
#include "cli/cli.h"

#define DOWNLOAD_PATIENCE (120 * SECOND)

enum { OPTION_DEBUG_DIR = 0x700, OPTION_DEBUGINFOD };

static const struct argp_option options[] = {
    {"debug-dir", OPTION_DEBUG_DIR, "DIR", 0,
     "Also look in DIR for debug files or unstripped copies; may be repeated", 0},
    {"debuginfod", OPTION_DEBUGINFOD, NULL, 0,
     "Download missing debug files from the servers in DEBUGINFOD_URLS", 0},
    {0},
};

struct folder {
    const char *path;
    int cause; /* the errno of opening it, or 0 */
};

static void open_folder(void *context)
{
    struct folder *folder = context;
    folder->cause = open(folder->path, O_RDONLY | O_DIRECTORY) < 0 ? errno : 0;
}

static bool tell_cause(void *context, const void *question, size_t size, FILE *out)
{
    (void)question, (void)size;
    message_put_number(out, (uint64_t)((struct folder *)context)->cause);
    return true;
}

/* In a worker, as it may be on a hung mount. Such a folder passes, and searches leave it out. */
static void check_directory(struct argp_state *state, const char *path)
{
    struct parse_job job = {open_folder,
                            NULL,
                            tell_cause,
                            &(struct folder){path, 0},
                            .place = debug_search_directory_place(path),
                            .largest_answer = sizeof(uint64_t),
                            .warner = &cli_warner};
    struct parse_worker worker = {0};
    parse_worker_ask(&worker, &job, NULL, 0);
    int cause = (int)message_number(&worker.answer, INT16_MAX);
    parse_worker_stop(&worker);
    if (cause)
        argp_error(state, "--debug-dir takes a folder of debug files; '%s': %s", path,
                   strerror(cause));
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct debug_search *search = state->input;
    struct error error;
    switch (key) {
    case ARGP_KEY_INIT:
        search->warner = &cli_warner;
        return 0;
    case OPTION_DEBUG_DIR:
        check_directory(state, argument);
        arrput(search->directories, argument);
        return 0;
    case OPTION_DEBUGINFOD:
        if (!search->debuginfod)
            search->debuginfod = debuginfod_create(DOWNLOAD_PATIENCE, &error);
        if (!search->debuginfod)
            argp_error(state, "--debuginfod: %s", error.message);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp debug_options_argp = {.options = options, .parser = parse_option};

void debug_options_clear(struct debug_search *search)
{
    arrfree(search->directories);
    debuginfod_destroy(TAKE(search->debuginfod));
}
