/* The user's signals while sampling. They are read from a descriptor, so that none can end or
 * suspend us while a thread is held or a file is half written. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "sampler/sampler.h"

struct signals {
    int fd; /* readable when one has come */
    sigset_t caught;
    struct relay *relay;  /* or NULL */
    bool was_interrupted; /* a SIGINT has been read or dropped */
};

/* SIGINT, SIGTERM, SIGTSTP, and SIGHUP unless it is ignored, as under nohup. A closed pipe, a file
 * size limit and a write from the background become errors or nothing, not signals. */
struct signals signals_catch(void);

/* Catches one more. */
void signals_add(struct signals *signals, int number);

/* For a caller that polls `fd` while it samples; call it after any signals_add(). A thread that
 * polls a signalfd is woken by every signal to the process, including the SIGCHLD of each ptrace
 * stop. This replaces `fd` with a pipe that a helper thread fills. It does nothing if no thread can
 * be created. */
void signals_relay(struct signals *signals);

/* Gives them their usual effect again. Those that came meanwhile are dropped. */
void signals_release(struct signals *signals);

/* The next signal, or 0. One that a process sent us is passed on to `child`, unless that is 0;
 * the terminal's have reached it already. */
int signals_next(struct signals *signals, pid_t child);

/* Answers SIGTSTP: releases every thread, suspends us, and samples again when we are continued.
 * `sampler` is NULL if none is running. */
bool signals_suspend(struct sampler *sampler, struct error *error);

/* Waits until the sampler has finished or the user ends it, and stops it. */
void signals_await(struct signals *signals, struct sampler *sampler);

/* Dies of SIGINT. Only then does a shell that got the same Ctrl-C give up its loop or script. */
void signals_die_interrupted(void);
