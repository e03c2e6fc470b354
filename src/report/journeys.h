/* A run's journeys, for the text report and the page alike. */
#pragma once

#include "report/table.h"
#include "result/result.h"

/* Appends "950 completed, 10 failed, 40 unfinished", without the last two where they are 0. */
void journeys_describe(Buffer *out, const uint64_t ends[JOURNEY_END_COUNT]);

/* A row for each journey, and with several one for all. For table_free. */
Table journeys_table(const Journeys *journeys);
