/* What verdict.c found, as facts, and the two files that put it into words. */
#pragma once

#include "analysis/blame.h"
#include "base/buffer.h"

typedef enum {
    FINDING_HELD,
    FINDING_NOTHING_SENT,
    FINDING_STRAYS,      /* responses cannot be paired with their requests */
    FINDING_DROPPED,     /* the generator had no room for packets that had come */
    FINDING_READ_LATE,   /* the generator did not read the events of streams apart */
    FINDING_ERRORS,      /* too many, of the run or of `entry` */
    FINDING_ADDRESS,     /* too many at `address` */
    FINDING_WENT_SILENT, /* from some time on, nothing was ok */
    FINDING_BEHIND,      /* the run or `entry` */
    FINDING_CUT_SHORT,   /* too many were still in flight when it was stopped */
    FINDING_NO_RATE,     /* closed loop: no response came inside the window */
    FINDING_OUTAGE,      /* closed loop: `lost_share` went mostly to connections that were down, */
    FINDING_WASTED,      /* to requests that were not ok, */
    FINDING_HUNG,        /* to some that hung while others were answered, */
    FINDING_UNSERVED,    /* to connections that never got one, */
    FINDING_STALLED,     /* or to stalls */
    FINDING_IDLE_LOST,   /* the load held, but too few of the idle connections did */
    FINDING_UNREACHED,   /* the run ended before any journey had got to the step `entry` */
    FINDING_UNFILLED,    /* paced: it ended before any of its streams did */
    FINDING_STAGE,       /* `stage` is not valid */
} Finding;

typedef struct {
    Finding finding;
    VerdictStatus status;
    Blame blame;
    const Entry *entry; /* or NULL for the whole run */
    const AddressUse *address;
    const Result *stage;
    double lost_share; /* of a closed loop's connections' time */
} Diagnosis;

/* A sentence or two: what happened and what to do about it. For free(). */
char *diagnosis_message(const Result *result, const Diagnosis *diagnosis);

void diagnosis_add_notes(Result *result, const Diagnosis *diagnosis);

/* Appends a cause in words, with its detail. */
void diagnosis_append_cause(Buffer *out, const Result *result, const Tally *tally, Cause cause);

/* Appends "The server stalled for...", with no full stop. */
void diagnosis_append_stall(Buffer *out, const Result *result);
