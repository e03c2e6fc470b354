#include "result/metric.h"

const MetricRow METRIC_ROWS[METRIC_COUNT] = {
#define X(constant, name, label, is_part) {#name, label, #name "_us", #name "_histogram", is_part},
    METRICS(X)
#undef X
};
