/* Asks a mount's server for statfs(), which changes nothing and is never cached. A proxy asks, and
 * the caller goes on meanwhile. */
#pragma once

#include "base/proxy.h"
#include "target/live/mounts.h"

/* `mount` is one of the thread's. Gives NULL if no proxy can be made. End it with proxy_release().
 */
struct proxy *mount_ping_start(pid_t tid, const struct mount_entry *mount);

enum ping_state {
    PING_OVER,       /* it was answered, or could not be sent */
    PING_LOOKING_UP, /* the mount point has yet to be reached, perhaps through another mount */
    PING_UNANSWERED,
};

enum ping_state mount_ping_state(struct proxy *ping);
