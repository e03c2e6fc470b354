/* The requests of --replay, at their recorded times. */
#pragma once

#include "load/arrivals.h"

/*
 * Gives a plan whose source replays a file that file's length and mean rate, so that the rest of
 * the engine can take it for a paced run. False if it is past a limit.
 */
bool replay_fit_plan(Plan *plan, Error *error);

/* What the threads of one run share: the file, and the next few requests from it. */
typedef struct ReplayQueue ReplayQueue;

ReplayQueue *replay_queue_new(const Plan *plan, const LoadShape *shape);
void replay_queue_free(ReplayQueue *queue);

Arrivals *arrivals_replay(ReplayQueue *queue, uint32_t thread, Feed *feed, Transport *transport);
