/*
 * Which request comes when. Request number n is a pure function of n: items take turns in rounds
 * that hold each exactly as often as its weight says, evenly spread. With journeys it is
 * users who take turns: only a journey's first item has a weight, and stands for the whole of it.
 */
#pragma once

#include <stdatomic.h>

#include "request/catalog.h"

typedef struct {
    uint32_t item;
    uint32_t first_rank; /* in `ranks`, where it has one for each counter that it uses */
} Turn;

typedef struct {
    const Catalog *catalog;
    Turn *turns; /* of one round */
    uint32_t turn_count;
    uint32_t weight_of_a_turn;
    uint32_t *ranks; /* how many earlier turns of the round use the same counter */
    uint32_t uses_per_round[TEMPLATE_MAX_COUNTERS];
    uint32_t turns_by_entry[SOURCE_MAX_ENTRIES];
    uint64_t rows_between_skips; /* or 0 for never */
    uint64_t shard_index, shard_count;
    _Atomic uint64_t *step_uses; /* with journeys: of each counter, by the steps made so far */
    bool varies;                 /* false: every request is the first pattern's, as it stands */
} Rotation;

/* Also fills the catalog's random pool. Call rotation_free after a failure too. */
bool rotation_build(Rotation *rotation, Catalog *catalog, Error *error);
void rotation_free(Rotation *rotation);

/* Makes this process's request number `ordinal`. Bytes that vary go in `storage`. */
void rotation_make(const Rotation *rotation, uint64_t ordinal, Request *request, Buffer *storage);

/* The item of request number `ordinal`, so that its origin is known before it is made. */
const Item *rotation_item(const Rotation *rotation, uint64_t ordinal);

/* What a new user is given. */
typedef struct {
    unsigned journey;
    uint32_t row;          /* of --data */
    uint64_t random_state; /* the start of their own stream */
} UserStart;

/* For this process's user number `ordinal`. */
UserStart rotation_start_user(const Rotation *rotation, uint64_t ordinal);

/*
 * Makes the request of a journey's step, without the user's cookies. Any thread may call it. False
 * if a variable has no value or has one that cannot go where it is used; `why` names the variable
 * and never shows the value.
 */
bool rotation_make_step(const Rotation *rotation, const Item *item, UserValues user,
                        Request *request, Buffer *storage, Error *why);

/* Adds to `by_entry` the entries of `count` requests from number `first` on. */
void rotation_share(const Rotation *rotation, uint64_t first, uint64_t count, uint64_t *by_entry);

/* Likewise for users, by their journeys. Without journeys, all are added to the first. */
void rotation_share_journeys(const Rotation *rotation, uint64_t first, uint64_t count,
                             uint64_t *by_journey);
