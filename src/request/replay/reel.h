/* A file's requests that are to be sent, in the order of their times, as often as wanted. */
#pragma once

#include "request/replay/reorder.h"
#include "request/replay/screen.h"

typedef struct {
    RecordedFile file;
    Screen screen;
    Reorder reorder;
    size_t ahead_bytes; /* how far it reads ahead, to find stragglers */

    /* Of the lines since the last rewind. */
    ReplayFacts facts;
    uint64_t first_skipped[SKIP_REASON_COUNT]; /* the number of the line */
    bool has_fractions;                        /* of a second, in any time */
} Reel;

/* `own_fields` are the run's. Call reel_close after a failure too. */
bool reel_open(Reel *reel, const SourceSpec *spec, Span own_fields, Error *error);
void reel_close(Reel *reel);

/* The next request, for free(). NULL at the end, or if `file.blocks` has failed. */
HeldRequest *reel_next(Reel *reel);

void reel_rewind(Reel *reel);
