/* What the text report and the page say of a run's streams and tokens, besides their times. */
#pragma once

#include "base/buffer.h"
#include "result/result.h"

typedef struct {
    const char *label;
    Figure figure;
    const char *unit;
    Buffer remark; /* the counts behind the figure */
} StreamFact;

typedef struct {
    StreamFact items[3];
    unsigned count; /* 0 for a run without streams */
} StreamFacts;

StreamFacts stream_facts(const Result *result);
void stream_facts_free(StreamFacts *facts);

/* Whether a metric of streams has samples, and no metric of tokens says the same more exactly. */
bool stream_metric_is_shown(const Tally *tally, Metric metric);
