/*
 * The keeper is a fork of tactus that is a server's parent and the subreaper of its descendants. It
 * drains their output and stops them all when its line closes, so even if tactus is killed. As a
 * process of its own, it also keeps them apart from any other children that tactus has.
 */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

enum { KEEPER_OUTPUT_BYTES = 8192 };

/* In memory that the keeper shares with tactus. */
typedef struct {
    _Atomic int64_t reaped_ns;      /* the CPU time of all that it has waited for */
    _Atomic int start_errno;        /* why the command could not be run */
    _Atomic int end_status;         /* as from wait */
    _Atomic int ended;              /* the command failed, or its last descendant has gone */
    _Atomic uint64_t output_length; /* in all; the ring holds the end of it */
    char output[KEEPER_OUTPUT_BYTES];
} KeeperLog;

/*
 * Runs the command, in a process just forked with every signal blocked. When `line` reaches its end
 * the server is asked to stop, and is killed a while later; SIGQUIT kills it at once. `cpus` may be
 * NULL. The keeper exits with 0 once no descendant is left.
 */
_Noreturn void keeper_run(char *const *command, const cpu_set_t *cpus, int line, KeeperLog *log);
