#include "result/thread_rate.h"

#include <math.h>

void thread_rate_record(Histogram *rates, const Result *result)
{
    const Timeline *timeline = &result->timeline;
    for (unsigned i = 0; result->shape.threads && i < timeline->count; i++) {
        const Stretch *row = &timeline->rows[i].stretch;
        /* A brief last interval is only noise. */
        if (2 * (row->end_ns - row->start_ns) <= timeline->rows[0].stretch.end_ns)
            continue;
        double rate = stretch_rate(row, row->arrived) / result->shape.threads;
        histogram_record(rates, (uint64_t)round(rate), 1);
    }
}
