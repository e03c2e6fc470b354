/* The one way to tell what gave way. It gives facts, and whoever reports them finds the words. */
#pragma once

#include "analysis/keepup.h"

/* A thread that worked for this share of the window had nothing more to give. */
#define BLAME_BUSY_SHARE 0.9

typedef enum {
    REASON_ERRORS,
    REASON_LAG,       /* the generator was late */
    REASON_BUSY,      /* requests waited for connections, and the generator had no time left */
    REASON_FULL_POOL, /* they waited for connections, and nothing shows why */
    REASON_QUEUE,     /* the server's answers grew slower */
    REASON_STALL,
    REASON_DEADLINE, /* its answers were cut off */
} Reason;

typedef struct {
    Reason reason;
    Limit limit;
    Limit also; /* a second suspect that the evidence does not clear, or LIMIT_NONE */
} Blame;

/* For requests that took too long, by where they spent the time. */
Blame blame_waiting(const Result *result);

/* For a rate that was missed: errors, if they lost more requests than the waiting did. */
Blame blame_shortfall(const Result *result);

/* For errors, which are the generator's when it ran out of ports or descriptors. */
Blame blame_errors(const Tally *tally);

/* Bad responses and failures, but not what our own stop cut off; and their commonest cause. */
double blame_error_count(const Tally *tally);
Cause blame_main_error(const Tally *tally);

/* Whether the errors are the timeouts of a server that answered ever later. */
bool blame_is_overrun(const Result *result);

/* Whether over this share were errors, by more than chance moves the count of a few requests. */
bool blame_count_exceeds(double errors, double total, double share);
bool blame_errors_exceed(const Tally *tally, double share);
