#include "result/result.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

Result *result_new(void)
{
    Result *result = memory_new(1, sizeof *result);
    result->shard_count = 1;
    result->server.cpu_usec = result->server.cpu_per_req_us = result->server.peak_memory_bytes =
        NAN;
    result->connections.connect_us = result->connections.handshake_us = NAN;
    result->generator.cpu_usec = result->generator.max_rss_bytes = NAN;
    result->target_rate = result->achieved_rate = result->rate_ratio = result->ok_rate = NAN;
    return result;
}

void result_free(Result *result)
{
    if (!result)
        return;
    char *strings[] = {result->version,
                       result->url,
                       result->method,
                       result->fingerprint,
                       result->protocol,
                       result->server.source,
                       result->server.reason,
                       result->connections.address,
                       result->generator.cpu_model,
                       result->generator.kernel,
                       result->generator.host};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        free(strings[i]);
    for (size_t i = 0; i < CAUSE_COUNT; i++)
        free(result->cause_details[i]);
    for (size_t i = 0; i < result->entry_count; i++) {
        free(result->entries[i].name);
        tally_free(&result->entries[i].tally);
    }
    free(result->entries);
    json_decref(result->config);
    tally_free(&result->tally);
    timeline_free(&result->timeline);
    verdict_free(&result->verdict);
    free(result);
}

static double evidence_sum(double a, double b)
{
    return a + b;
}

void evidence_add(Evidence *sum, const Evidence *part)
{
#define X(name, combine) sum->name = combine(sum->name, part->name);
    EVIDENCE(X)
#undef X
}
