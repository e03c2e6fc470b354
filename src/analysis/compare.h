/*
 * What changed from one set of runs (A, before) to another (B, after), and whether noise could
 * explain it. Noise is measured in A alone, and B brings only its figures. So nothing that makes B
 * worse or less steady can soften a finding or open a gate.
 */
#pragma once

#include "analysis/compare_measure.h"
#include "analysis/compare_sides.h"
#include "analysis/gate.h"
#include "base/units.h"

#define COMPARE_CONFIDENCE 0.95

typedef enum {
    FINDING_UNKNOWN, /* no interval */
    FINDING_NOISE,
    FINDING_BETTER,
    FINDING_WORSE,
    FINDING_INCONCLUSIVE,
    FINDING_COUNT
} Finding;
extern const char *const FINDING_KEYS[FINDING_COUNT];

typedef struct {
    Measure measure;

    /* The mean over each side's runs of measure_value, which may be NAN or INFINITY. */
    double before, after;

    /*
     * How good A may really be, had it been unlucky: the better of its figure without its worst run
     * or window, and the best that chance in its count of requests leaves open.
     */
    double before_best;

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

/*
 * It passes when B is within the limit of A, and within twice the limit of A at its best. Without
 * the second condition, a short run of A or one pause in it would let a slower B through.
 */
GateCheck regression_limit_check(const RegressionLimit *limit, const Change *change);

/* A value or a change of this measure, for a person: "1.25 ms", "+12.5%". */
Figure compare_value_figure(const Measure *measure, double value);
Figure compare_change_figure(const Measure *measure, double change);

typedef struct {
    Side before, after;
    Change *changes;
    size_t change_count;
    char *objection;     /* why the sides are not comparable, or NULL */
    json_t *differences; /* printable lines, on settings that differ */
    json_t *notes;       /* printable sentences, on what the figures cannot show */
    GateReport gates;    /* one for each limit, then "valid" and "comparable" */
} Comparison;

/* The runs and limits must outlive it. */
Comparison compare_sides(Side before, Side after, const RegressionLimit *limits, size_t count);
void comparison_free(Comparison *comparison);
