/*
 * When a replay's requests are due. It is made from all their recorded times, in order, and then
 * gives each its due time as they come by a second time. Due times are from the window's start, and
 * negative in the warm-up.
 *
 * A log that has only whole seconds would send each second's requests in one burst. They are spread
 * evenly over it instead, for which the number in each second has to be known beforehand.
 */
#pragma once

#include "request/source.h"

typedef struct {
    ReplaySpec spec;
    bool spreads;
    int64_t first_unix_ns;
    uint64_t count;        /* of all the run's requests */
    uint64_t window_count; /* of those after the warm-up */
    int64_t last_due_ns;
    int64_t end_ns;      /* of the window; 0 until it is known */
    uint64_t peak_count; /* in one recorded second */

    /* The requests of one recorded instant or second, which are counted before they get times. */
    int64_t group_ns;
    uint64_t group_count;
    int64_t second_ns; /* the recorded second that `second_count` is of */
    uint64_t second_count;
    Buffer group_counts; /* with `spreads`, a uint32_t for each second that has any request */

    uint64_t *steps; /* the window's requests in each step of time; in the end, before each */
    int64_t step_ns; /* grows whenever the steps are full */
} Timetable;

void timetable_init(Timetable *table, const ReplaySpec *spec, int64_t first_unix_ns, bool spreads);
void timetable_free(Timetable *table);

/* Adds the next request. False once the run is known to end before it, through -d or -n. */
bool timetable_add(Timetable *table, int64_t unix_ns);

/* Ends the adding. */
void timetable_finish(Timetable *table);

/* How many of the window's requests are due before this time. Within a step it interpolates. */
double timetable_count_before(const Timetable *table, int64_t time_ns);

/* A place in the second pass. All zeros is its start. */
typedef struct {
    uint64_t passed;
    size_t groups_begun;
    uint32_t rank, group_count;
    int64_t group_ns;
} TimetablePlace;

/*
 * The next request's due time. NEVER_NS if it cannot be the request that was added in this place.
 */
int64_t timetable_next_due_ns(const Timetable *table, TimetablePlace *place, int64_t unix_ns);
