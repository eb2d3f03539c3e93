/* A thread's wait in words. The caller frees each `char *`. */
#pragma once

#include "profile/dump_wait.h"

/* What follows "waits" in a sentence, without the holders: "for mutex ledger_lock", "to write to a
 * full pipe", "in epoll_wait on 3 descriptors". */
char *wait_text_phrase(const struct dump_wait *wait);

/* What it waits on: a lock's name, a path, a peer's address. NULL if that is unknown. */
char *wait_text_object(const struct dump_wait *wait);

/* Such as "/srv/data (nfs4)". */
char *wait_text_mount(const struct wait_mount *mount);

/* Further lines, such as an epoll's descriptors, for array_free_texts(). */
char **wait_text_details(const struct dump_wait *wait);

/* Names the unreadable processes that might end a wait for a pipe; NULL if there are none. It is
 * one of the details too. */
char *wait_text_doubt(const struct dump_wait *wait);

/* What joins the phrase to a list of the holders, such as ", held by ". A constant. */
const char *wait_text_before_holders(const struct dump_wait *wait);
