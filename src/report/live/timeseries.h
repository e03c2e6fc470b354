/* One JSON row for each interval, streamed to a file. */
#pragma once

#include "base/draft.h"
#include "load/run.h"

typedef struct TimeSeries TimeSeries;

/* How every row begins. */
#define TIMESERIES_OPENING SPAN("{\"t\":")

/* The draft stays the caller's. NULL with an error that names the file. */
TimeSeries *timeseries_open(const Draft *file, bool with_histograms, Error *error);

/*
 * Never blocks. While the reader is far behind, intervals join into one wider row, so that memory
 * is bounded and the rows still add up. False once the reader has closed its pipe.
 */
bool timeseries_add(TimeSeries *series, const LoadShape *shape, const RunInterval *interval);

/* Waits for a reader that still reads, and frees. False unless every row was written. */
bool timeseries_close(TimeSeries *series, Error *error);
