/* The part of a result's `detail` from which merged shards learn whether the server kept up. */
#pragma once

#include "result/json/reader.h"

json_t *json_of_backlog(const Backlog *backlog);

/* `counts` are those of the run or the entry that it belongs to. */
void node_backlog(const Node *node, const Counts *counts, Backlog *backlog);

/*
 * A result of tactus 0.1 has no backlog, but its timeline and its rate_ratio say nearly the same.
 * Call it once the rest has been read.
 */
void backlog_from_timeline(Result *result);
