/*
 * The part of a result that a gate or a comparison names before its colon: an entry, a journey, a
 * stage, or one of the first two within a stage, as in "stage2:login". NULL names the whole run.
 */
#pragma once

#include "result/result.h"
#include "result/statistic.h"

typedef struct {
    const Result *result; /* the run, or its stage */
    const char *name;     /* of an entry or a journey in that, or NULL for all of it */
} ResultScope;

/* An entry that is itself called "stage2" goes before the stage. The name is not copied. */
ResultScope scope_of(const Result *result, const char *name);

/* Whether anything was due in it. */
bool scope_has_data(ResultScope scope);

/* The N of a name that begins with one of the run's stages, "stageN"; or else 0. */
unsigned scope_stage_number(const char *name, unsigned stage_count);

/* Each is empty if there is no such thing. */
const Tally *scope_tally(ResultScope scope);
const JourneyTally *scope_journeys(ResultScope scope);

/* See statistic_judged_us. */
double scope_judged_us(ResultScope scope, Statistic statistic);

/*
 * The share of its requests that were not ok or, if that is larger, of its journeys that failed.
 * Otherwise a journey of ten steps could fail one time in ten and read as 1%. NAN without data.
 */
double scope_error_rate(ResultScope scope);

/*
 * What a set of checks needs to be valid in one run. Checks that name stages, or are on a recovery,
 * let the other stages overload the server, as a spike is meant to. All zeros needs no stage.
 */
typedef struct {
    bool needs_all;
    bool needs_stage[STAGES_MAX];
} Reliance;

/* For a check on this scope that is not on a recovery. */
void reliance_add(Reliance *reliance, const Result *run, const char *name);

/* The run, or else its first stage, that is needed and not valid or was not measured; or NULL. */
const Result *reliance_unsound_part(const Reliance *reliance, const Result *run);

/* All that a run will have, known before it begins. */
typedef struct {
    const char *const *entries, *const *journeys;
    unsigned entry_count, journey_count, stage_count;
    bool lacks_llm;      /* so it has none of a model's metrics */
    const Stage *stages; /* as planned; NULL for a run that has been made */
} ScopeNames;

/* What a name is among those. Both of the first two if an entry and a journey share it. */
typedef struct {
    bool is_entry, is_journey, is_whole; /* the last for the whole of the run or of a stage */
} ScopeKind;

ScopeKind scope_kind(const ScopeNames *names, const char *name);
