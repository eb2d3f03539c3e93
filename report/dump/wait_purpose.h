/* What a wait suggests about its thread: that it is held up, or that it may just have no work. */
#pragma once

#include "report/dump/thread_groups.h"

enum wait_purpose {
    PURPOSE_LOCK,       /* or an uninterruptible wait */
    PURPOSE_REPLY,      /* several threads read from sockets that all lead to one server */
    PURPOSE_INPUT,      /* from a connected socket, a pipe or a terminal */
    PURPOSE_CONNECTION, /* to a listening socket */
    PURPOSE_EVENT,      /* a condition, a queue or the like, which may stand for new work or not */
    PURPOSE_OTHER,
};

enum wait_purpose wait_purpose_of(const struct dump_wait *wait);

/* Of threads that share a stack. Only this can give PURPOSE_REPLY. */
enum wait_purpose wait_purpose_of_group(thread_list group);
