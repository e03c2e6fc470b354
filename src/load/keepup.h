/*
 * The terms of rate_ratio: responses that arrive over requests that fall due, in one span.
 *
 * The span opens once a steady server's answers are flowing, at the longest service time of the
 * run's first tenth (at most half the run). That is known only at the end, since a run may be cut
 * short, so each thread keeps when early responses came and how long they took. Times are from the
 * window's start.
 */
#pragma once

#include "load/schedule.h"
#include "result/result.h"

/* Requests are grouped by due time, eight groups to each doubling. */
enum { KEEPUP_GROUPS = 272 };

typedef struct {
    int64_t longest_service_ns;
    double count, ok_count, latency_sum_ns, latency_squares;
} KeepUpGroup;

/* Set `end_ns`, zero the rest. */
typedef struct {
    int64_t end_ns; /* of the span */
    uint64_t arrived, arrived_ok;
    Histogram early_ok, early_bad; /* arrival times in the first half */
    KeepUpGroup groups[KEEPUP_GROUPS];
} KeepUp;

/* Counts a response, to a request of the warm-up too. */
void keepup_record(KeepUp *keepup, int64_t due_ns, int64_t service_ns, int64_t arrival_ns, bool ok);

void keepup_add(KeepUp *sum, const KeepUp *part);

/* Sets the evidence's span_due, span_arrived and span_arrived_ok, for a window of this length. */
void keepup_conclude(const KeepUp *keepup, const Schedule *schedule, int64_t window_ns,
                     Evidence *evidence);

void keepup_free(KeepUp *keepup);
