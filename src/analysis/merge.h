/* The shards of one run, joined into the result that a single process would have given. */
#pragma once

#include "base/units.h"
#include "result/result.h"

/* A shard that began further than this from the others did not share their load. */
#define MERGE_START_TOLERANCE_NS (100 * NS_PER_MS)

typedef struct {
    const char *name; /* its file's, for messages */
    const Result *result;
} Shard;

/* Whether the result is from a run with --shard. */
bool merge_is_shard(const Result *result);

/*
 * Entries are nearly all of a shard's memory, so whoever reads many shards folds each one in before
 * reading the next. That moves its entries' figures to the first shard, if merge_shards will keep
 * both or neither, and so changes no sum. All zeros is the start.
 */
typedef struct {
    Result *first;
    bool *has_index; /* for free() */
} MergeFold;

void merge_fold(MergeFold *fold, Result *result);

/*
 * A new result, judged again from the summed evidence. At least one of `shards` must be a shard.
 * `faults` is an array that gets a printable line for each shard that is missing, repeated,
 * foreign, late or cut short; with any, the result is not valid. Repeated and foreign ones are left
 * out.
 */
Result *merge_shards(const Shard *shards, size_t count, json_t *faults);

/* Adds up results that belong together. It does not judge. */
Result *merge_sum(const Shard *shards, size_t count);
