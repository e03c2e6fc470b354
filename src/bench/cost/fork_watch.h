/*
 * Finds out whether a server lets the kernel discard its children. A parent that ignores SIGCHLD or
 * sets SA_NOCLDWAIT never collects a child's CPU time, and no file in /proc shows the second. What
 * /proc does show is the page faults of the children that a process has waited for. So the watch
 * catches a child while it lives, and sees whether that count has grown once the child has gone.
 *
 * It looks every millisecond while new processes are appearing on the machine. Children that it
 * never sees can therefore have lived only a few milliseconds in all.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct ForkWatch ForkWatch;

/* Watches the descendants of `root`, on a thread of its own. NULL if that cannot start. */
ForkWatch *fork_watch_start(pid_t root, Error *error);

/* Frees it. Returns a child whose CPU time was discarded, or 0. Harmless on NULL. */
pid_t fork_watch_stop(ForkWatch *watch);
