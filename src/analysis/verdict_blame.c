#include <stdio.h>

#include "analysis/verdict_state.h"

/* Service that takes this many times as long with the pool full has grown with concurrency. */
#define GROWTH_FACTOR 1.5

/* Responses this many times the fastest, and this near the timeout, show a server that is overrun.
 */
#define OVERRUN_FACTOR 4

/* The mean lag, as a share of the run, of a backlog that holds its last 5% of requests. */
#define LAG_SHARE 0.001

Phrase verdict_cause_phrase(const Result *result, Cause cause)
{
    Phrase phrase;
    const char *detail = result->cause_details[cause];
    snprintf(phrase.text, sizeof phrase.text, detail && *detail ? "%s (%s)" : "%s",
             cause_words(cause), detail);
    if (cause != CAUSE_STATUS)
        return phrase;
    /* The expected statuses are not known here, so name the commonest, errors first. */
    const uint64_t *statuses = result->tally.statuses;
    unsigned commonest = result->tally.counts.errors[ERROR_NON_2XX_3XX] ? 400 : 100;
    for (unsigned status = commonest; status < STATUS_LIMIT; status++)
        commonest = statuses[status] > statuses[commonest] ? status : commonest;
    if (statuses[commonest] <= result->tally.causes[CAUSE_STATUS] && statuses[commonest])
        snprintf(phrase.text, sizeof phrase.text, "unexpected status, such as %u", commonest);
    return phrase;
}

static const char *advice_on(Cause cause)
{
    switch (cause) {
    case CAUSE_RESOLVE:
    case CAUSE_REFUSED:
    case CAUSE_UNREACHABLE:
    case CAUSE_CONNECT_TIMEOUT:
        return "Check the URL, and that the server is up.";
    case CAUSE_LOCAL_PORTS:
        return "Reuse connections, or spread them with --bind or --addr-span.";
    case CAUSE_LOCAL_RESOURCES:
        return "Raise the generator's limits, or use fewer connections.";
    case CAUSE_CERTIFICATE:
        return "Trust it with --cacert, or skip the check with -k.";
    case CAUSE_NOT_TLS:
        return "Try http:// in place of https://.";
    case CAUSE_NOT_HTTP2:
        return "Try without --http2.";
    case CAUSE_TIMEOUT:
        return "Lower the load, or wait longer with --timeout.";
    case CAUSE_STATUS:
        return "See one response with --debug, or accept it with --expect-status.";
    case CAUSE_INTERRUPTED:
        return "Let it run for longer.";
    default:
        return "See one exchange with --debug, and look at the server's log.";
    }
}

static Limit limit_behind(Cause cause)
{
    if (cause == CAUSE_INTERRUPTED)
        return LIMIT_NONE;
    return cause == CAUSE_LOCAL_PORTS || cause == CAUSE_LOCAL_RESOURCES ? LIMIT_GENERATOR
                                                                        : LIMIT_ERRORS;
}

void verdict_blame_nothing_sent(Result *result)
{
    Cause cause = tally_main_cause(&result->tally);
    if (!cause) {
        verdict_set(&result->verdict, false, LIMIT_NONE,
                    "The run ended before any request was due.");
        return;
    }
    const char *address = result->connections.address;
    verdict_set(&result->verdict, false, limit_behind(cause), "Could not connect%s%s: %s. %s",
                address ? " to " : "", address ? address : "",
                verdict_cause_phrase(result, cause).text, advice_on(cause));
}

/* The commonest cause of a bad response or a failure. */
static Cause main_error(const Result *result)
{
    Cause main = CAUSE_NONE;
    for (Cause cause = CAUSE_NONE; cause < CAUSE_COUNT; cause++)
        if (cause != CAUSE_DEADLINE && result->tally.causes[cause] > result->tally.causes[main])
            main = cause;
    return main;
}

static void blame_errors(Result *result)
{
    Cause cause = main_error(result);
    double errors = errors_of(result), late = never_sent(result);
    Phrase rest = {0};
    if (late > 0)
        snprintf(rest.text, sizeof rest.text, " Another %s were shed or never sent.",
                 units_count(late).text);
    verdict_set(&result->verdict, false, limit_behind(cause),
                "%s of the requests%s were not ok%s: %s.%s %s",
                units_share(errors / ((double)result->scheduled - late)).text,
                late > 0 ? " that were tried" : "",
                (double)result->tally.causes[cause] == errors ? "" : ". The main error",
                verdict_cause_phrase(result, cause).text, rest.text, advice_on(cause));
}

const char *verdict_generator_advice(const Result *result)
{
    if (result->evidence.script_share > 0.5)
        return "Most of its time went to the script: make that lighter, or add threads (-t) or "
               "machines (--shard).";
    return "Give it more threads (-t) on free CPUs, or more machines (--shard).";
}

/* How much was achieved, as the end of a sentence. */
static Phrase shortfall(const Result *result)
{
    Phrase phrase;
    if (result->ok_rate < VERDICT_VALID_SHARE * result->target_rate)
        snprintf(phrase.text, sizeof phrase.text, "%s of %s req/s were served",
                 units_count(result->ok_rate).text, units_count(result->target_rate).text);
    else
        snprintf(phrase.text, sizeof phrase.text, "%s of the requests were served",
                 units_share(ok_share(result)).text);
    return phrase;
}

static double first_service_us(const Result *result)
{
    return divide(result->evidence.first_service_sum_us, result->evidence.first_count);
}

static bool has_streams(const Result *result)
{
    return result->protocol && strcmp(result->protocol, "HTTP/2") == 0;
}

static void blame_server(Result *result, double loaded_service_us)
{
    bool is_in_line = usable_depth(result) > 1 && !has_streams(result);
    if (loaded_service_us > GROWTH_FACTOR * first_service_us(result))
        verdict_set(&result->verdict, false, LIMIT_SERVER,
                    "The server could not keep up: %s, and its service time grew from %s to %s. %s",
                    shortfall(result).text, units_time(first_service_us(result)).text,
                    units_time(loaded_service_us).text,
                    is_in_line ? "In a pipeline requests also wait for each other, so try more "
                                 "connections, or lower the rate."
                               : "Lower the rate, or let 'tactus find' look for its limit.");
    else
        verdict_set(&result->verdict, false, LIMIT_SERVER,
                    "Responses fell behind: %s. The server may be at its limit, or the run too "
                    "short for its service time. "
                    "Run it for longer.",
                    shortfall(result).text);
}

static void blame_deadline(Result *result)
{
    verdict_set(&result->verdict, false, LIMIT_SERVER,
                "The server did not answer within the deadline: %s. Lower the load, or allow more "
                "with --deadline.",
                shortfall(result).text);
}

/* Requests waited for a connection: were there too few, or did the server hold them too long? */
static void blame_full_pool(Result *result)
{
    const LoadShape *shape = &result->shape;
    double full_us = divide(result->evidence.full_service_sum_us, result->evidence.full_count);
    double first_us = first_service_us(result);
    /* The first requests are few, so where service times vary, theirs may differ by chance. */
    double spread_us = histogram_percentile_us(&result->tally.service, 90) -
                       histogram_percentile_us(&result->tally.service, 10);
    if (full_us > GROWTH_FACTOR * first_us &&
        full_us - first_us > spread_us / sqrt(result->evidence.first_count) / 2) {
        blame_server(result, full_us);
        return;
    }
    /* As -c counts them: over all shards. */
    double connections = (double)shape->connections * result->shard_count;
    double needed = ceil(fmax(shape->rate_start, shape->rate_end) * result->shard_count * full_us /
                         1e6 / usable_depth(result));
    /* With one request at a time there is no concurrency for service to grow with. */
    bool stayed_near = full_us <= GROWTH_FACTOR * first_us && first_us <= GROWTH_FACTOR * full_us &&
                       shape->connections * usable_depth(result) > 1;
    if (stayed_near && needed >= connections)
        verdict_set(&result->verdict, false, LIMIT_CONNECTIONS,
                    "Too few connections: %s. Each request takes %s, so this rate needs at least "
                    "%.0f, not %.0f. Raise -c%s.",
                    shortfall(result).text, units_time(full_us).text, fmax(needed, connections + 1),
                    connections,
                    has_streams(result) && result->evidence.depth_withheld == 0 ? " or --streams"
                                                                                : "");
    else
        verdict_set(
            &result->verdict, false, LIMIT_CONNECTIONS,
            "Requests waited for a connection: %s. Either there are too few connections or the "
            "server is at its limit. Try at least %.0f (-c) to tell which.",
            shortfall(result).text, fmax(needed, 2 * connections));
}

/* The rate was missed because requests waited. The place where they waited most is the limit. */
static void blame_waiting(Result *result)
{
    const Evidence *evidence = &result->evidence;
    double sent = (double)result->tally.service.total;
    double service_us =
        histogram_summary(&result->tally.service).mean - divide(evidence->doubt_sum_us, sent);
    double growth_sum_us = fmax(0, service_us - first_service_us(result)) * sent;
    double server_sum_us = growth_sum_us + evidence->cut_off_service_sum_us;
    double others_sum_us = evidence->queue_sum_us + server_sum_us;
    /* Lag that loses no request must be a fair part of the run to put responses past its end. */
    bool lag_could_explain =
        never_sent(result) > 0 || evidence->lag_sum_us / (double)result->scheduled >
                                      LAG_SHARE * (double)result->duration_ns / NS_PER_US;
    if (lag_could_explain && evidence->lag_sum_us > others_sum_us)
        verdict_set(
            &result->verdict, false, LIMIT_GENERATOR,
            "The generator fell behind, so this run does not show the server's limit: %s. %s",
            shortfall(result).text, verdict_generator_advice(result));
    else if (evidence->queue_sum_us > server_sum_us)
        blame_full_pool(result);
    else if (evidence->cut_off_service_sum_us > growth_sum_us)
        blame_deadline(result);
    else
        blame_server(result, service_us);

    /* More connections would not help a generator that has no time left. */
    if (result->verdict.limit == LIMIT_CONNECTIONS && evidence->busiest_thread_share > BUSY_SHARE)
        verdict_set(&result->verdict, false, LIMIT_GENERATOR,
                    "The generator was at its limit, and the server may have been too: %s. %s",
                    shortfall(result).text, verdict_generator_advice(result));
    bool generator_too = (lag_could_explain && evidence->lag_sum_us > others_sum_us / 4) ||
                         evidence->busiest_thread_share > BUSY_SHARE;
    if (result->verdict.limit != LIMIT_GENERATOR && generator_too)
        verdict_set(&result->verdict, false, result->verdict.limit,
                    "%s The generator was near its own limit too.", result->verdict.message);
}

/* A server that is overrun answers ever later, until requests time out. */
static bool is_overrun(const Result *result)
{
    const Histogram *ok = &result->tally.ok_latency;
    double late_us = histogram_percentile_us(ok, 75);
    return main_error(result) == CAUSE_TIMEOUT && late_us > OVERRUN_FACTOR * (double)ok->min_us &&
           late_us > (double)result->tally.service.max_us / OVERRUN_FACTOR;
}

static bool errors_explain_it(const Result *result)
{
    double errors = errors_of(result),
           error_share = divide(errors, errors + outcomes(result, OUTCOME_OK));
    return !is_overrun(result) &&
           (error_share > 1 - VERDICT_VALID_SHARE ||
            (result->rate_ratio >= VERDICT_VALID_SHARE && errors > never_sent(result)));
}

void verdict_blame(Result *result)
{
    if (result->shape.closed ? main_error(result) != CAUSE_NONE : errors_explain_it(result))
        blame_errors(result);
    else if (result->shape.closed)
        blame_deadline(result);
    else
        blame_waiting(result);
}
