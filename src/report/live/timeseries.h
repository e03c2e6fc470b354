/* One JSON row for each interval, streamed to a file. */
#pragma once

#include "base/draft.h"
#include "load/run.h"

typedef struct TimeSeries TimeSeries;

/* How every row begins. */
#define TIMESERIES_OPENING SPAN("{\"t\":")

/* The draft and `tags`, which may be NULL, stay the caller's. NULL with an error that names the
 * file. */
TimeSeries *timeseries_open(const Draft *file, bool with_histograms, const json_t *tags,
                            Error *error);

/* Before the first interval. */
void timeseries_start(TimeSeries *series, const RunStart *start);

/*
 * Never blocks. While the reader is far behind, intervals join into one wider row, so that memory
 * is bounded and the rows still add up. False once the reader has closed its pipe.
 */
bool timeseries_add(TimeSeries *series, const RunInterval *interval);

/* Waits for a reader that still reads, and frees. False unless every row was written. */
bool timeseries_close(TimeSeries *series, Error *error);
