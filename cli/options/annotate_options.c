#include "cli/options/annotate_options.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/scope.h"
#include "cli/cli.h"

enum { OPTION_ANNOTATE = 0x680, OPTION_SOURCE_DIR };

static const struct argp_option options[] = {
    {"annotate", OPTION_ANNOTATE, "RE", 0, "Show the cost of each line of the matching functions",
     0},
    {"asm", FIELD_KEY(annotate_options, instructions), 0, 0,
     "With --annotate, show instructions; needs no source or debug data", 0},
    {"source-dir", OPTION_SOURCE_DIR, "DIR", 0,
     "With --annotate, look for source files in DIR first; may be repeated", 0},
    {0},
};

static void check_folder(struct argp_state *state, const char *path)
{
    SCOPED(fd_close) int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        argp_error(state, "--source-dir %s: %s; name a folder", path, strerror(errno));
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct annotate_options *annotate = state->input;
    switch (key) {
    case OPTION_ANNOTATE:
        cli_check_pattern(state, "--annotate", argument);
        annotate->pattern = argument;
        annotate->warner = &cli_warner;
        return 0;
    case OPTION_SOURCE_DIR:
        check_folder(state, argument);
        arrput(annotate->source_directories, argument);
        return 0;
    case ARGP_KEY_END:
        if (!annotate->pattern && (annotate->instructions || annotate->source_directories))
            argp_error(state, "--asm and --source-dir need --annotate RE");
        return 0;
    default:
        return cli_parse_field(options, key, argument, state);
    }
}

const struct argp annotate_options_argp = {.options = options, .parser = parse_option};
