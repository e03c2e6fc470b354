/*
 * The two ends of a request's life: from its due time to a connection, and from its ending to the
 * ledger. carried.c has what lies between.
 */
#pragma once

#include "load/unsent.h"
#include "load/users.h"

/* A request that is later than this is part of a backlog. */
enum { DISPATCH_PROMPT_NS = 50 * NS_PER_US };

/* It owns none of the parts that it joins. */
typedef struct {
    Arrivals *arrivals;
    Feed *feed;
    Flights *flights;
    Pool *pool;
    Timing *timing;
    Ledger *ledger;
    Unsent *unsent;
    int64_t window_start_ns;

    bool traces;                       /* each request gets a trace id */
    uint8_t origin;                    /* the server that it sends to */
    uint8_t first_route;               /* the ledger's number for that origin's first address */
    Flights *const *flights_by_origin; /* where redirects go; NULL unless they are followed */
    Users *owners;                     /* with --own-connections; else NULL */
    uint64_t redirects;                /* followed for the window's requests */
} Dispatch;

/* Sends what is due, in at most `writes` writes. True if it sent anything. */
bool dispatch_send_due(Dispatch *dispatch, unsigned writes);

/* When it next has something to send and a connection to send it on, or NEVER_NS. */
int64_t dispatch_next_due_ns(const Dispatch *dispatch);

/* Checks and records the requests that have ended. Call it after each call on the pool. */
void dispatch_book_ended(Dispatch *dispatch);
