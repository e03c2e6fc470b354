/* A command line, one word a line, through all that reads it without opening anything. */
#include <stdlib.h>

#include "cli/options/other_tools.h"
#include "cli/options/run_values.h"
#include "cli/run_plan.h"

enum { MOST_WORDS = 64 };

static void check_plan(const Invocation *invocation)
{
    Plan plan;
    Error error;
    if (!run_plan_load(invocation, &(Url){.tls = true}, &(Gates){0}, &plan, &error))
        return;
    bool within_limits =
        plan.connections >= plan.shard_count && plan.connections <= PLAN_MAX_CONNECTIONS &&
        plan.depth >= 1 && plan.depth <= PLAN_MAX_DEPTH && plan.threads <= PLAN_MAX_THREADS &&
        plan.shard_index < plan.shard_count && (plan.duration_ns > 0 || plan.requests) &&
        plan.duration_ns + plan.warmup_ns <= PLAN_MAX_TIME_NS + NS_PER_US && plan.timeout_ns > 0 &&
        plan.interval_ns >= PLAN_MIN_INTERVAL_NS && plan.rate_start <= PLAN_MAX_RATE &&
        plan.rate_end <= PLAN_MAX_RATE && plan.closed == (plan.rate_start + plan.rate_end == 0);
    if (!within_limits)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *words[MOST_WORDS];
    size_t count = 0;
    for (Span rest = {(const char *)data, size}; rest.length && count < MOST_WORDS;)
        words[count++] = span_copy(span_cut(&rest, '\n'));
    const Command *named = count ? command_named(words[0]) : NULL;

    Invocation invocation;
    Error error;
    if (invocation_parse(&invocation, named ? named : COMMANDS[0],
                         (Strings){(const char *const *)words, count}, &error)) {
        /* Operands in pairs stand in for a profile's keys and values. */
        for (size_t i = 0; i + 1 < invocation.operands.count; i += 2)
            invocation_set(&invocation, invocation.operands.items[i],
                           invocation.operands.items[i + 1], &error);
        if (invocation.run.serve)
            free(run_value_words(invocation.run.serve, &error));
        if (invocation_check(&invocation, true, &error) && other_tools_check(&invocation, &error))
            check_plan(&invocation);
    }
    invocation_free(&invocation);
    while (count)
        free(words[--count]);
    return 0;
}
