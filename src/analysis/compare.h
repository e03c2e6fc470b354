/* What changed from one set of runs to another, and whether noise could explain it. */
#pragma once

#include "analysis/compare_measure.h"
#include "analysis/gate.h"
#include "base/units.h"

#define COMPARE_CONFIDENCE 0.95

typedef struct {
    const Result *const *runs;
    size_t count; /* at least 1 */
} Side;

typedef enum {
    FINDING_UNKNOWN, /* no interval */
    FINDING_NOISE,
    FINDING_BETTER,
    FINDING_WORSE,
    FINDING_COUNT
} Finding;
extern const char *const FINDING_KEYS[FINDING_COUNT];

typedef struct {
    Measure measure;
    double before, after; /* the mean over each side's runs, on the measure's scale; or NAN */

    /* after / before - 1, or for the error rate after - before; then its interval. Or NAN. */
    double change, low, high;
    Finding finding;
} Change;

Change compare_measure(const Measure *measure, Side before, Side after);

/* One --max-regression. Its measure's entry is owned. */
typedef struct {
    Measure measure;
    double share;
    double floor; /* a smaller difference, in the measure's unit, never fails */
} RegressionLimit;

/* Reads "[ENTRY:]p50=10%[,1ms]". The error does not name the option. */
bool regression_limit_parse(const char *text, RegressionLimit *limit, Error *error);
void regression_limit_free(RegressionLimit *limit);

/* It fails when the change is past the limit and the floor, and is not noise. No data fails. */
GateCheck regression_limit_check(const RegressionLimit *limit, const Change *change);

/* A value or a change of this measure, for a person: "1.25 ms", "+12.5%". */
Figure compare_value_figure(const Measure *measure, double value);
Figure compare_change_figure(const Measure *measure, double change);

typedef struct {
    Side before, after;
    Change *changes;
    size_t change_count;
    json_t *differences; /* printable lines, on settings that differ */
    json_t *notes;       /* printable sentences, on what the figures cannot show */
    GateReport gates;    /* one for each limit, then one on the later side's validity */
} Comparison;

/* The runs and limits must outlive it. */
Comparison compare_sides(Side before, Side after, const RegressionLimit *limits, size_t count);
void comparison_free(Comparison *comparison);
