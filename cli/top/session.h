/* What the views of `top` share: the options, the terminal, signals, and waiting for any of them.
 */
#pragma once

#include "cli/common/signals.h"
#include "cli/options/sampling_options.h"
#include "cli/top/screen.h"
#include "cli/top/stderr_buffer.h"
#include "profile/view.h"
#include "symbolize/debug_files/debug_search.h"

struct top_options {
    int64_t interval, span;
    struct sampling_options sampling;
    struct view_options view;
    struct debug_search debug;
};

struct session {
    const struct top_options *options;
    struct signals signals;
    struct screen *screen; /* NULL for plain text */
    struct stderr_buffer stderr_buffer;
    bool has_ended; /* by the user's wish, or since the output has gone */
};

/* Catches signals. */
struct session session_create(const struct top_options *options);

/* Takes over the terminal, if there is one, and standard error; and gives them back. */
void session_open(struct session *session);
void session_close(struct session *session);

/* When the first figures are due, from a view's start. */
int64_t session_first_interval(const struct session *session);

struct session_event {
    bool is_ready;       /* the descriptor */
    bool has_keys;       /* for session_next_key() */
    bool wants_suspense; /* Ctrl-Z: the terminal is restored, and the caller must suspend us */
};

/* Draws the page, and waits for at most a second or until `deadline`. `fd` may be -1. */
struct session_event session_wait(struct session *session, const struct page *page, int fd,
                                  int64_t deadline);

void session_draw(struct session *session, const struct page *page);

/* 0 if there is none. It answers `q` itself. */
int session_next_key(struct session *session);

/* For plain text. False if this update must be skipped; else it prints the time and the title. */
bool session_start_text(struct session *session, const char *title);
bool session_end_text(struct session *session, struct error *error);
