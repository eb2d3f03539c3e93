/* An interactive shell in tmux, with 100 columns and 24 lines. Patterns are extended regexes, and
 * texts last until the test ends. */
#pragma once

#define TMUX "tmux -u -N -S tmux.socket "

/* `prefix` goes before the shell's command. */
void terminal_start(const char *prefix);

/* Runs a command until it prints a match, and gives what it printed. */
char *await_output(const char *command, const char *pattern);

/* Each waits until the screen matches. `keys` are words for tmux's send-keys. */
char *await_screen(const char *pattern);
char *press(const char *keys, const char *pattern);
void enter_command(const char *line, const char *pattern);

/* Fails unless the shell is back, with the modes that `stty -g >modes` saved. */
void assert_restored(void);
