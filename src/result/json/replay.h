/* A result's `replay`, which is null for a run without --replay. */
#pragma once

#include "result/json/reader.h"
#include "result/replay_facts.h"

json_t *json_of_replay(const ReplayFacts *facts);

/* Reads the member of a result's object. */
void node_replay(const Node *result, ReplayFacts *facts);
