/* A result's `journeys`. */
#pragma once

#include "result/json/reader.h"

/* Null for a run without journeys. */
json_t *json_of_journeys(const Result *result);

/* A row of the time series: `scheduled`, and a count for each end. */
json_t *json_of_journey_ends(const Stretch *stretch);

/* Reads them from the object of a run or a stage. */
void node_journeys(const Node *object, Journeys *journeys);
