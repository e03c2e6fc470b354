/*
 * The requests of --replay. The file is read twice. The first reading, before the run, checks it,
 * chooses the rows and makes the timetable. The second follows the run, a few lines ahead of it.
 */
#pragma once

#include "request/feed.h"
#include "request/replay/held.h"
#include "result/replay_facts.h"

typedef struct Replay Replay;

/* What the first reading found. The rate is that of all shards together. */
typedef struct {
    ReplayFacts facts;
    int64_t length_ns; /* of the window, with -d and -n applied */
    double mean_rate;
    char *entry_names[SOURCE_MAX_ENTRIES];
    unsigned entry_count;
    bool has_head;          /* some request is HEAD */
    uint64_t typical_bytes; /* of the recorded part of a request */
} ReplayOutline;

/* `own_fields` are those that the run gives every request. NULL with an error. */
Replay *replay_open(const SourceSpec *spec, Span own_fields, Error *error);
void replay_close(Replay *replay);

const ReplayOutline *replay_outline(const Replay *replay);

/* How many requests, of all shards, are due between two times from the window's start. */
double replay_expected(const Replay *replay, int64_t from_ns, int64_t to_ns);

/* How many of this shard's requests are due in the window before this time. */
uint64_t replay_due_before(const Replay *replay, int64_t time_ns);

/* The outline's facts, for a run that was stopped at this time in its window. */
ReplayFacts replay_facts_until(const Replay *replay, int64_t end_ns);

/* Completes the `request` of a result's config, which so far describes the run's own headers. */
void replay_describe(const Replay *replay, json_t *config);

/* A request of this shard. */
typedef struct {
    int64_t due_ns;    /* from the window's start; NEVER_NS after the last, which has no `held` */
    HeldRequest *held; /* for free() */
    uint16_t entry;
} ReplayTurn;

/* Begins a run. One thread at a time may call these two. */
void replay_rewind(Replay *replay);
ReplayTurn replay_next(Replay *replay);

/* Why the requests ended early, as when the file has changed since the first reading; or NULL. */
const char *replay_failure(const Replay *replay);

/*
 * Turns a feed's request, which has the run's own headers and is not in `storage`, into the turn's.
 * Any thread may call it.
 */
void replay_make(const Replay *replay, ReplayTurn turn, Request *request, Buffer *storage);

/* For --debug: the same for the first request, when `request` may be in `storage`. */
void replay_make_first(Replay *replay, Request *request, Buffer *storage);
