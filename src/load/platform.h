/*
 * What a run needs of the machine beneath it: threads, a clock, names, and a transport for each
 * thread. The engine makes no system call of its own, so a test can hand it a simulated machine and
 * run it in virtual time.
 */
#pragma once

#include "load/host.h"
#include "net/transport.h"

typedef struct Platform Platform;
struct Platform {
    int64_t (*now_ns)(Platform *);         /* the clock of its transports */
    int64_t (*unix_offset_ns)(Platform *); /* the wall clock minus that */
    int64_t (*cpu_ns)(Platform *);         /* that the process has used */

    bool (*resolve)(Platform *, const Destination *, AddressList *, Error *);
    Host (*inspect)(Platform *, const Plan *, const Address *server);
    void (*describe)(Platform *, GeneratorFacts *);

    /* Makes room for `least` to `most` sockets in `threads` transports: how many, or 0 and an
     * error. */
    uint32_t (*reserve_sockets)(Platform *, uint32_t least, uint32_t most, uint32_t threads,
                                Error *);
    Transport *(*open_transport)(Platform *, Error *);

    /* Gives a handle for join_thread, or NULL and an error. */
    void *(*start_thread)(Platform *, const Plan *, void (*work)(void *), void *argument, Error *);
    void (*join_thread)(Platform *, void *thread);

    /* The run's own thread sleeps in `await` until that time, a `notify` or an interrupt. */
    void (*await)(Platform *, int64_t until_ns);
    void (*notify)(Platform *);
    bool (*is_interrupted)(Platform *);
};

/* This machine. */
extern Platform SYSTEM_PLATFORM;

/* Ends the current run on it, and any later one at once. Safe in a signal handler. */
void system_platform_interrupt(void);
