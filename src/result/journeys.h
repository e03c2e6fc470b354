/* What became of a run's journeys. Their steps are requests, and are counted as any others are. */
#pragma once

#include "result/histogram.h"

/* Every scheduled journey has exactly one. */
typedef enum {
    JOURNEY_COMPLETED,
    JOURNEY_FAILED,     /* a step was not ok, or was never sent */
    JOURNEY_UNFINISHED, /* the run ended while its user had more to do */
    JOURNEY_END_COUNT
} JourneyEnd;

/* The keys in the result. */
extern const char *const JOURNEY_END_KEYS[JOURNEY_END_COUNT];

/* All zeros is empty. A journey's time is the sum of its steps' latencies, without think time. */
typedef struct {
    uint64_t ends[JOURNEY_END_COUNT];
    Histogram completed;  /* the times of those that completed */
    Histogram unfinished; /* how long the unfinished ones had taken so far */
} JourneyTally;

void journey_tally_record(JourneyTally *tally, JourneyEnd end, uint64_t time_us, uint64_t count);
void journey_tally_add(JourneyTally *sum, const JourneyTally *part);
uint64_t journey_tally_total(const JourneyTally *tally);

/*
 * The share that failed, of those that came to an end; NAN if none did. An unfinished journey might
 * yet have failed, so it is not allowed to dilute the share.
 */
double journey_tally_error_rate(const JourneyTally *tally);

void journey_tally_free(JourneyTally *tally);

/* The journeys that follow one file. */
typedef struct {
    char *name;
    JourneyTally tally;
} JourneyRow;

/* All zeros for a run without journeys. */
typedef struct {
    uint64_t scheduled; /* from the schedule, not from the ends, which must add up to it */
    JourneyTally tally;
    JourneyRow *each;
    unsigned count;
} Journeys;

/* Makes a row for each name. */
void journeys_init(Journeys *journeys, const char *const *names, unsigned count);

/* Adds row to row, and makes those that the sum lacks. */
void journeys_add(Journeys *sum, const Journeys *part);
void journeys_free(Journeys *journeys);
