#include "result/metric.h"

const MetricRow METRIC_ROWS[METRIC_COUNT] = {
#define X(constant, name, label, is_part, group)                                                   \
    {#name, label, #name "_us", #name "_histogram", is_part, GROUP_##group},
    METRICS(X)
#undef X
};
