/* The commonest kind of simulated run, in few words: one queue and a delay. */
#pragma once

#include <stdlib.h>

#include "analysis/verdict.h"
#include "base/memory.h"
#include "base/random.h"
#include "sim/simulation.h"

/* A zero means "none", but for the first three. */
typedef struct {
    double rate_start, rate_end;
    unsigned seconds;
    double capacity;          /* of one queue that every request passes through */
    bool queue_is_generators; /* the wait in it is lag, not service */
    bool refuses_excess;      /* what would wait in it for 20 ms gets a 503 instead */
    double delay_s, jitter;   /* on top of that; the jitter is the deviation of its logarithm */
    double stall_at_s, stall_s;
    double bad_share;
    unsigned shard_index, shard_count;
    uint64_t seed;
} Model;

static inline double random_normal(uint64_t *state)
{
    double radius = sqrt(-2 * log(random_unit(random_next(state))));
    return radius * cos(2 * M_PI * random_unit(random_next(state)));
}

static inline Result *model_run(Model model)
{
    Scenario scenario = {
        .seed = model.seed,
        .load = {.rate = model.rate_start,
                 .rate_end = model.rate_end == model.rate_start ? 0 : model.rate_end,
                 .ramps_to_0 = model.rate_end == 0,
                 .duration_s = model.seconds,
                 .shard_index = model.shard_index,
                 .shard_count = model.shard_count},
        .server = {.backends = {{.error_share = model.bad_share,
                                 .shed_after_s = model.refuses_excess ? 0.02 : 0}},
                   .extra_s = model.delay_s,
                   .extra_jitter = model.jitter,
                   .stalls = {{model.stall_at_s, model.stall_s}}}};
    if (model.queue_is_generators) {
        scenario.machine.send_s = 1 / model.capacity;
    } else if (model.capacity > 0) {
        scenario.server.backends->workers = 1;
        scenario.server.backends->service_s = 1 / model.capacity;
    }
    return simulate(&scenario, NULL);
}

/* Gives the result an entry with the requests of another, which it frees. */
static inline void model_add_entry(Result *result, const char *name, Result *part)
{
    result->entries = memory_resize(result->entries, result->entry_count + 1, sizeof(Entry));
    Entry *entry = &result->entries[result->entry_count++];
    *entry = (Entry){.name = memory_printf("%s", name)};
    tally_add(&entry->tally, &part->tally);
    backlog_add(&entry->backlog, &part->backlog);
    result_free(part);
}

#define assert_near(actual, expected, share)                                                       \
    do {                                                                                           \
        if (!(fabs((actual) - (expected)) <= fabs((double)(expected)) * (share)))                  \
            fail_msg("%s is %g, not %g", #actual, (double)(actual), (double)(expected));           \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("'%s' lacks '%s'", text, part);                                               \
    } while (0)
