/* HdrHistogram's percentile table: what its plotter reads from a .hgrm file, and wrk2 prints. */
#pragma once

#include "base/buffer.h"
#include "result/histogram.h"

/*
 * Appends the table in milliseconds, from the "Value Percentile ..." line to the "#[Buckets" line.
 * An empty histogram has no rows, and "nan" for the figures that it lacks.
 */
void hgrm_append(Buffer *out, const Histogram *histogram);
