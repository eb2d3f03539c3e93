/* Tells threads that are held up in their work from threads that wait for work.
 *
 * Both may wait on a condition or in epoll_wait(), so their stacks are compared. A worker's loop
 * calls one function to get a request and another to serve it. So if two stacks agree from the
 * root down to one function and leave it by different calls, and one of them then goes much deeper,
 * that one is at work. A function that starts threads leaves by a single call, through a pointer,
 * and so makes no peers of them. */
#pragma once

#include "report/dump/place.h"

/* Corrects the `standing` of those `places`, an array, that have an idle peer, and sets their
 * `parting`. */
void idle_peers_compare(const struct dump *dump, struct place *places);
