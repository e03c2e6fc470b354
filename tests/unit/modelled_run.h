/* The result that a run against a modelled server would give, with no network and no waiting. */
#pragma once

#include <math.h>
#include <stdlib.h>

#include "analysis/verdict.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/units.h"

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

static inline double model_due_s(const Model *model, double number)
{
    double slope = (model->rate_end - model->rate_start) / model->seconds;
    if (slope == 0)
        return number / model->rate_start;
    return (sqrt(pow(model->rate_start, 2) + 2 * slope * number) - model->rate_start) / slope;
}

typedef struct {
    double due_s, wait_s, delay_s;
    bool ok;
} ModelledRequest;

static inline void model_book(const Model *model, ModelledRequest request, Result *result,
                              Stretch *rows, Histogram *latencies)
{
    double arrival_s = request.due_s + request.wait_s + request.delay_s;
    uint64_t latency_us = (uint64_t)llround((request.wait_s + request.delay_s) * 1e6);
    uint64_t lag_us = model->queue_is_generators ? (uint64_t)(request.wait_s * 1e6) : 0;
    unsigned row = (unsigned)fmin(arrival_s, model->seconds - 1);
    Outcome outcome = request.ok ? OUTCOME_OK : OUTCOME_BAD_RESPONSE;
    Evidence *evidence = &result->evidence;
    Tally *tally = &result->tally;
    result->scheduled++;
    rows[(unsigned)request.due_s].due++;
    rows[row].counts.outcomes[outcome]++;
    tally->counts.outcomes[outcome]++;
    tally->statuses[request.ok ? 200 : 503]++;
    tally->causes[CAUSE_STATUS] += !request.ok;
    histogram_record(&latencies[row], latency_us, 1);
    histogram_record(&tally->latency, latency_us, 1);
    if (request.ok)
        histogram_record(&tally->ok_latency, latency_us, 1);
    histogram_record(&result->tally.lag, lag_us, 1);
    histogram_record(&result->tally.queue, 0, 1);
    histogram_record(&result->tally.service, latency_us - lag_us, 1);
    evidence->lag_sum_us += (double)lag_us;
    evidence->span_due += request.due_s < model->seconds - model->delay_s;
    if (arrival_s >= model->seconds)
        return;
    rows[row].arrived++;
    rows[row].arrived_ok += request.ok;
    evidence->window_arrived = ++evidence->span_arrived;
    evidence->window_arrived_ok = evidence->span_arrived_ok += request.ok;
}

static inline Result *model_result(const Model *model)
{
    unsigned shards = model->shard_count ? model->shard_count : 1;
    Result *result = result_new();
    result->version = memory_printf("0.1.0");
    result->url = memory_printf("http://localhost/");
    result->method = memory_printf("GET");
    result->config = json_pack("{sf}", "target_rate", model->rate_start);
    result->shape =
        (LoadShape){false, model->rate_start / shards, model->rate_end / shards, 10, 1, 1};
    result->shard_index = model->shard_index;
    result->shard_count = shards;
    result->start_unix_ns = 1800000000 * NS_PER_S;
    result->duration_ns = model->seconds * NS_PER_S;
    result->evidence.first_count = 1;
    result->evidence.first_service_sum_us = model->delay_s * 1e6;
    return result;
}

static inline Result *model_run(Model model)
{
    Result *result = model_result(&model);
    Stretch *rows = memory_new(model.seconds, sizeof *rows);
    Histogram *latencies = memory_new(model.seconds, sizeof *latencies);
    double free_s = 0;
    for (unsigned number = 0; number < (model.rate_start + model.rate_end) / 2 * model.seconds;
         number++) {
        ModelledRequest request = {.due_s = model_due_s(&model, number)};
        double start_s = fmax(request.due_s, free_s);
        if (start_s >= model.stall_at_s && start_s < model.stall_at_s + model.stall_s)
            start_s = model.stall_at_s + model.stall_s;
        bool refused = model.refuses_excess && start_s - request.due_s > 0.02;
        if (!refused) {
            free_s = start_s + (model.capacity > 0 ? 1 / model.capacity : 0);
            request.wait_s = free_s - request.due_s;
        }
        request.delay_s = model.delay_s * exp(model.jitter * random_normal(&model.seed));
        request.ok = random_unit(random_next(&model.seed)) >= model.bad_share && !refused;
        if (number % result->shard_count == model.shard_index)
            model_book(&model, request, result, rows, latencies);
    }
    for (unsigned i = 0; i < model.seconds; i++) {
        rows[i].start_ns = i * NS_PER_S;
        rows[i].end_ns = (i + 1) * NS_PER_S;
        timeline_append(&result->timeline, &rows[i], &latencies[i]);
        result->last_interval = rows[i];
        histogram_free(&latencies[i]);
    }
    free(rows);
    free(latencies);
    verdict_judge(result);
    return result;
}

/* Gives the result an entry with the requests of another, which it frees. */
static inline void model_add_entry(Result *result, const char *name, Result *part)
{
    result->entries = memory_resize(result->entries, result->entry_count + 1, sizeof(Entry));
    Entry *entry = &result->entries[result->entry_count++];
    *entry = (Entry){.name = memory_printf("%s", name)};
    tally_add(&entry->tally, &part->tally);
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
