/* What every command shares: exit statuses, talking to the user, and parsing a command line. */
#pragma once

#include <argp.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

enum exit_status { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_STUCK = 3 };

/* The commands. argv[0] is "stacktap COMMAND". */
int record_command(int argc, char **argv);
int record_briefly_command(int argc, char **argv); /* stacktap TARGET */
int dump_command(int argc, char **argv);
int top_command(int argc, char **argv);
int flamegraph_command(int argc, char **argv);
int convert_command(int argc, char **argv);
int diff_command(int argc, char **argv);
int daemon_command(int argc, char **argv);
int report_command(int argc, char **argv);
int serve_command(int argc, char **argv);

/* Prints "stacktap: ..." on standard error, cleaned for a terminal; newlines pass. */
PRINTF_LIKE(1) void cli_say(const char *format, ...);

/* Prints the error and gives EXIT_FAILED. */
int cli_fail(const struct error *error);

/* Prints "stacktap: warning: ...". */
extern const struct warner cli_warner;

/* Whether `fd` is a terminal that can redraw a line, and whether it should also get colour. */
bool cli_is_terminal(int fd);
bool cli_wants_colour(int fd);

/* Whether a short write to `fd` would not block. */
bool cli_has_room(int fd);

/* Fills closed standard descriptors with placeholders; call it first. Otherwise, after `2>&-`, the
 * next file opened would become standard error. Writes to a placeholder fail, and a child command
 * sees it closed. */
void cli_occupy_closed_streams(void);

/* For option parsers: the argument as a number within the bounds, or exit with a usage error. */
double cli_number(struct argp_state *state, const char *option, const char *text, double lowest,
                  double highest);

/* The same for a TIME, in nanoseconds. */
int64_t cli_duration(struct argp_state *state, const char *option, const char *text);

/* The same for a SIZE, in bytes. */
int64_t cli_size(struct argp_state *state, const char *option, const char *text);

/* The key of an option that only sets a field of its parser's input, a `struct input`. The field's
 * type says how: a bool is a switch, a string is the argument, and an int64_t is a TIME. */
enum { FIELD_SWITCH = 1, FIELD_TEXT, FIELD_TIME, FIELD_OFFSET_BITS = 20 };
#define FIELD_TYPE(field) \
    _Generic(field, bool : FIELD_SWITCH, const char * : FIELD_TEXT, int64_t : FIELD_TIME)
#define FIELD_KEY(input, field) \
    (FIELD_TYPE(((struct input *)0)->field) << FIELD_OFFSET_BITS | offsetof(struct input, field))

/* For the keys that a parser has no case for: handles those of `options` that are a FIELD_KEY(). */
error_t cli_parse_field(const struct argp_option *options, int key, const char *argument,
                        struct argp_state *state);

/* For ARGP_KEY_INIT: gives the parser's children their inputs, in order. Its value is 0. */
#define CLI_SET_CHILD_INPUTS(state, ...) \
    (memcpy((state)->child_inputs, (void *[]){__VA_ARGS__}, sizeof((void *[]){__VA_ARGS__})), 0)

/* Exits with a usage error unless `text` is a regex. The error names `option`, if there is one. */
void cli_check_pattern(struct argp_state *state, const char *option, const char *text);

/* For ARGP_KEY_SUCCESS: says so if /proc is missing, and exits if the command `needs` it. */
void cli_check_proc(struct argp_state *state, bool needs);

/* The same for a command that touches processes, which needs its own PID namespace's /proc. */
void cli_check_pids(struct argp_state *state);

/* Fails if anything written to standard output was lost. */
bool cli_flush_output(struct error *error);
