#include "result/stage.h"

#include <math.h>

int64_t stages_duration_ns(const Stage *stages, unsigned count)
{
    int64_t duration_ns = 0;
    for (unsigned i = 0; i < count; i++)
        duration_ns += stages[i].duration_ns;
    return duration_ns;
}

double stages_top_rate(const Stage *stages, unsigned count)
{
    double rate = 0;
    for (unsigned i = 0; i < count; i++)
        rate = fmax(rate, fmax(stages[i].rate_start, stages[i].rate_end));
    return rate;
}
