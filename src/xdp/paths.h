/* One thread's memory of how to reach each destination, so that it asks the kernel only once. */
#pragma once

#include "xdp/filter.h"
#include "xdp/tables.h"

typedef struct Path Path;

/* Set the first two, and zero the rest. */
typedef struct {
    unsigned interface;
    const Filter *filter;

    Path **slots; /* an open hash table, at most half full */
    size_t slot_count, count;
} Paths;

typedef struct {
    Address source;
    MacAddress next_hop;
} Way;

/*
 * The way to `to`, from `source` unless that is NULL, with the filter ready for the answers.
 * Without one it gives NULL and sets errno, to EAGAIN while the kernel is still seeking the next
 * hop.
 */
const Way *paths_find(Paths *paths, const Address *to, const Address *source);

void paths_free(Paths *paths);
