/* A tally's `stream`, `llm` and `grpc_statuses`, but for their summaries, which are metrics. */
#pragma once

#include "result/json/reader.h"

json_t *json_of_grpc_statuses(const Tally *tally);

/* Adds them to the object of `result`, or of one of its entries. A group that it lacks is null. */
void json_add_streams(json_t *object, const Result *result, const Tally *tally);

void node_streams(const Node *object, uint64_t requests, Tally *tally);
