#include "load/poisson.h"

#include <math.h>

#include "base/random.h"

static double draw_normal(uint64_t *state)
{
    double radius = sqrt(-2 * log(random_unit(random_next(state))));
    return radius * cos(2 * M_PI * random_unit(random_next(state)));
}

/* The sum of `gaps` exponential gaps, by Marsaglia and Tsang's method. */
static double draw_gamma(uint64_t *state, uint64_t gaps)
{
    if (gaps == 1)
        return -log(random_unit(random_next(state)));
    double d = (double)gaps - 1.0 / 3, c = 1 / sqrt(9 * d);
    for (;;) {
        double x = draw_normal(state), root = 1 + c * x, v = root * root * root;
        double u = random_unit(random_next(state));
        if (v > 0 && (u < 1 - 0.0331 * x * x * x * x || log(u) < x * x / 2 + d * (1 - v + log(v))))
            return d * v;
    }
}

double poisson_position(Poisson *poisson, uint64_t index)
{
    /* spans[level] covers the arrivals that share the index's bits from `level` up. */
    unsigned level = POISSON_LEVELS;
    if (poisson->has_path)
        level =
            index == poisson->index ? 0 : 64 - (unsigned)__builtin_clzll(index ^ poisson->index);
    else
        poisson->spans[level].high = ldexp(1, POISSON_LEVELS);

    for (; level > 0; level--) {
        uint64_t half = UINT64_C(1) << (level - 1), middle = (index & ~(half - 1)) | half;
        uint64_t state = random_at(poisson->seed, middle);
        double before = draw_gamma(&state, half), after = draw_gamma(&state, half);
        double low = poisson->spans[level].low, high = poisson->spans[level].high;
        double split = fmin(high, low + (high - low) * (before / (before + after)));
        poisson->spans[level - 1].low = index & half ? split : low;
        poisson->spans[level - 1].high = index & half ? high : split;
    }
    poisson->has_path = true;
    poisson->index = index;
    return poisson->spans[0].low;
}
