#include "report/text/hgrm.h"

#include <inttypes.h>
#include <math.h>

enum { ROWS_PER_HALVING = 5, SUB_BUCKETS = 2048 };

static void append_row(Buffer *out, uint64_t value_us, double share, uint64_t count)
{
    buffer_printf(out, "%12.3f %12f %12" PRIu64 " %12.2f\n", (double)value_us / 1e3, share, count,
                  share < 1 ? 1 / (1 - share) : INFINITY);
}

/* The share of the samples that a row stands for. Rows come closer as they near the top. */
static double share_of_row(unsigned row)
{
    double above = ldexp(1, -(int)(row / ROWS_PER_HALVING));
    return 1 - above + above / 2 * (row % ROWS_PER_HALVING) / ROWS_PER_HALVING;
}

static void append_rows(Buffer *out, const Histogram *histogram)
{
    uint64_t seen = 0;
    unsigned row = 0;
    for (uint32_t bucket = 0; seen < histogram->total; bucket++) {
        seen += histogram->counts[bucket];
        while (histogram_rank(histogram->total, 100 * share_of_row(row)) <= seen) {
            if (seen == histogram->total) {
                append_row(out, histogram->max_us, share_of_row(row), seen);
                append_row(out, histogram->max_us, 1, seen);
                return;
            }
            append_row(out, histogram_bucket_high_us(bucket), share_of_row(row++), seen);
        }
    }
}

void hgrm_append(Buffer *out, const Histogram *histogram)
{
    buffer_printf(out, "%12s %12s %12s %12s\n\n", "Value", "Percentile", "TotalCount",
                  "1/(1-Percentile)");
    append_rows(out, histogram);

    unsigned buckets = 1;
    while (histogram->total && histogram->max_us >> (buckets - 1) >= SUB_BUCKETS)
        buckets++;
    Summary summary = histogram_summary(histogram);
    buffer_printf(out, "#[Mean    = %12.3f, StdDeviation   = %12.3f]\n", summary.mean / 1e3,
                  summary.stdev / 1e3);
    buffer_printf(out, "#[Max     = %12.3f, Total count    = %12" PRIu64 "]\n", summary.max / 1e3,
                  histogram->total);
    buffer_printf(out, "#[Buckets = %12u, SubBuckets     = %12d]\n", buckets, SUB_BUCKETS);
}
