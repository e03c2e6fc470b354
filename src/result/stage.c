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

unsigned stages_plateau_start(const Stage *stages, unsigned place)
{
    while (place && stages_top_rate(stages + place - 1, 1) == stages_top_rate(stages + place, 1))
        place--;
    return place;
}

bool stages_is_spike(const Stage *stages, unsigned count, unsigned place)
{
    unsigned first = stages_plateau_start(stages, place);
    double rate = stages_top_rate(stages + place, 1);
    return place + 1 < count && stages_top_rate(stages + place + 1, 1) < rate &&
           (!first || stages_top_rate(stages + first - 1, 1) < rate);
}
