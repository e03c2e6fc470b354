/*
 * A load, a network, a server and a generator's machine, for the real engine to run against in
 * virtual time. A zero means "none" or "the usual". Instants are seconds from the window's start.
 */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double at_s, length_s; /* the length may be INFINITY */
} Spell;

typedef enum {
    VARIATION_NONE,
    VARIATION_UNIFORM, /* from half the mean to one and a half */
    VARIATION_EXPONENTIAL,
    VARIATION_LOGNORMAL, /* the logarithm deviates by 0.5 */
    VARIATION_TWO_KINDS, /* one in five, at random, takes six times as long as the rest */
    VARIATION_COUNT
} Variation;

/* Workers that take requests from one queue, in order. */
typedef struct {
    unsigned workers; /* 0 is as many as there are requests */
    double service_s; /* the mean */
    Variation variation;
    double shed_after_s; /* a request that would wait longer gets a 503 at once */
    double error_share;  /* of 500s, which take as long as the others */
    bool refuses;        /* connections, when it has an address of its own */
    bool is_black_hole;  /* likewise, and says nothing */
} Backend;

enum { SCENARIO_BACKENDS = 4, SCENARIO_SPELLS = 4 };

typedef enum {
    ROUTE_IN_TURN,    /* behind one address */
    ROUTE_BY_ADDRESS, /* the name has an address for each */
    ROUTE_BY_ENTRY,   /* the entry "major" goes to the first, and "minor" to the second */
} Routing;

typedef struct {
    Backend backends[SCENARIO_BACKENDS];
    unsigned backend_count; /* 0 is 1 */
    Routing routing;
    double extra_s, extra_jitter; /* after the backend; the deviation of its logarithm */
    double slow_share, slow_s;    /* these take this much longer still */
    unsigned slow_every;          /* and so does the last of every so many requests */
    double body_after_s;          /* the time from a response's head to its body */

    Spell stalls[SCENARIO_SPELLS]; /* no worker makes progress */
    Spell outage;                  /* connections are reset and refused */
    double drop_share;             /* of requests, read and then met with a close */
    double idle_close_s;
    unsigned requests_per_connection; /* then it closes, without saying so */
    unsigned served_connections;      /* later ones are accepted and never answered */
    bool answers_twice;
    bool omits_length;    /* so a body ends at the close; for requests_per_connection = 1 */
    double garbage_share; /* of responses that are cut, overwritten or followed by random bytes */
} ServerModel;

typedef struct {
    double delay_s;     /* one way */
    double loss_share;  /* of responses whose first segment is sent again after 200 ms */
    bool has_no_stamps; /* of when bytes arrived, like a Unix socket */
} NetworkModel;

typedef struct {
    double send_s;                 /* of CPU, for each write */
    Spell pauses[SCENARIO_SPELLS]; /* its threads do not run */
    Spell starved;                 /* they run for only 3 ms of every 60 */
    double interrupt_at_s;
} MachineModel;

typedef struct {
    double rate, rate_end; /* no rate is a closed loop; no end is no ramp */
    bool ramps_to_0, poisson;
    const char *stages; /* as --stages takes them, in place of the rates and the duration */
    double duration_s, warmup_s, timeout_s, deadline_s, interval_s;
    bool deadline_abort, connect_each, posts, omit_timeouts;
    uint64_t requests, requests_per_connection;
    unsigned connections;     /* none: a pool that grows */
    unsigned max_connections; /* of that */
    unsigned threads, depth;
    unsigned idle;
    double ramp_up_s;
    unsigned minor_percent; /* makes the load a mix of two entries */
    const char *journey;    /* a .http file's text; http://other/ is the second backend's address */
    unsigned users;
    bool own_connections;
    unsigned shard_index, shard_count;
} LoadModel;

typedef struct {
    uint64_t seed;
    LoadModel load;
    ServerModel server;
    NetworkModel network;
    MachineModel machine;
} Scenario;
