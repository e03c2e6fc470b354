/*
 * A hiccup can fail a good rate and luck can pass a bad one, so the two rates that bound the answer
 * must each give their outcome twice, out of three tries at most. When one is overturned, the
 * search goes on from the rates that still stand.
 */
#include "analysis/search.h"

#include <math.h>

enum { GROWTH = 2, DESCENT = 4, CONFIRMING_OUTCOMES = 2 };

typedef struct {
    const SearchPoint *low, *high; /* the highest pass below the lowest failure; may be NULL */
} Bounds;

/* A rate with one pass and one failure counts as failed until its third try. */
static Bounds bounds_of(const Search *search)
{
    Bounds bounds = {0};
    const SearchPoint *end = search->points + search->point_count;
    for (const SearchPoint *point = search->points; point < end; point++)
        if (point->failures >= point->passes && (!bounds.high || point->rate < bounds.high->rate))
            bounds.high = point;
    for (const SearchPoint *point = search->points; point < end; point++)
        if ((!bounds.high || point->rate < bounds.high->rate) &&
            (!bounds.low || point->rate > bounds.low->rate))
            bounds.low = point;
    return bounds;
}

static double three_figures(double rate)
{
    double scale = pow(10, 2 - floor(log10(rate)));
    return scale >= 1 ? round(rate * scale) / scale : round(rate * scale) * round(1 / scale);
}

/* NAN when there is nothing more to learn. */
static double next_rate(const Search *search)
{
    const SearchSettings *settings = &search->settings;
    Bounds bounds = bounds_of(search);
    const SearchPoint *low = bounds.low, *high = bounds.high;
    if (!low && !high)
        return settings->start_rate;
    if (high && high->passes == high->failures)
        return high->rate;
    if (!high && low->rate < settings->most_rate)
        return fmin(three_figures(low->rate * GROWTH), settings->most_rate);
    if (!low && high->rate > settings->least_rate)
        return fmax(three_figures(high->rate / DESCENT), settings->least_rate);
    if (low && high && high->rate > low->rate * (1 + SEARCH_PRECISION))
        return three_figures(sqrt(low->rate * high->rate));
    if (high && high->failures < CONFIRMING_OUTCOMES)
        return high->rate;
    return low && low->passes < CONFIRMING_OUTCOMES ? low->rate : NAN;
}

bool search_next(const Search *search, double *rate)
{
    *rate = next_rate(search);
    return !isnan(*rate) && search->step_count < SEARCH_MAX_STEPS;
}

bool search_has_tried(const Search *search, double rate)
{
    for (unsigned i = 0; i < search->point_count; i++)
        if (search->points[i].rate == rate)
            return true;
    return false;
}

static SearchPoint *point_at(Search *search, double rate)
{
    for (unsigned i = 0; i < search->point_count; i++)
        if (search->points[i].rate == rate)
            return &search->points[i];
    search->points[search->point_count].rate = rate;
    return &search->points[search->point_count++];
}

void search_record(Search *search, double rate, StepOutcome outcome)
{
    unsigned place = search->step_count++;
    SearchPoint *point = point_at(search, rate);
    if (outcome.passed) {
        point->passes++;
        point->last_pass = place;
    } else {
        point->failures++;
        point->last_failure = place;
        point->blame[outcome.limit]++;
    }
}

SearchAnswer search_answer(const Search *search)
{
    Bounds bounds = bounds_of(search);
    SearchAnswer answer = {NAN, NAN, .confirmed = isnan(next_rate(search))};
    if (bounds.low) {
        answer.max_rate = bounds.low->rate;
        answer.max_step = bounds.low->last_pass;
    }
    if (!bounds.high)
        return answer;
    answer.failed_rate = bounds.high->rate;
    answer.failed_step = bounds.high->last_failure;
    /* On a tie the earlier limit wins, so the server is not blamed on doubtful evidence. */
    for (Limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (bounds.high->blame[limit] > bounds.high->blame[answer.limit])
            answer.limit = limit;
    return answer;
}
