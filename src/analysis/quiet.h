/* What latency is normal for a run, judged from its stretches of requests in a row. */
#pragma once

#include "result/backlog.h"

/* Stretches are 1, 2, 4... slots long. Node 1 is the whole run, and n has the halves 2n and 2n + 1.
 */
typedef struct {
    BacklogSlot nodes[2 * BACKLOG_SLOTS];
} SlotTree;

SlotTree slot_tree_of(const Backlog *backlog);

/*
 * The quietest latency: the least time within which a stretch of at least this many requests in a
 * row were all answered. With fewer requests, the slowest of all; 0 with none.
 */
double quiet_latency_us(const Backlog *backlog, uint64_t least_count);

/* The slowest among the last requests that were answered. */
double quiet_final_latency_us(const Backlog *backlog);
