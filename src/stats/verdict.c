#include "stats/verdict.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"

/* A thread that worked for this share of the window had nothing more to give. */
#define BUSY_SHARE 0.9

/* Service that takes this many times as long with the pool full has grown with concurrency. */
#define GROWTH_FACTOR 1.5
#define OVERRUN_FACTOR 4

/* The mean lag, as a share of the run, of a backlog that holds its last 5% of requests. */
#define LAG_SHARE 0.001

/* In a span of fewer requests, one more or less at its edge is over 1% of the rate. */
enum { FEW_REQUESTS = 100 };

/* Below this, lag is the cost of a wake-up and not worth a note. */
enum { NOTABLE_LAG_US = 100, NOTABLE_PAUSE_US = 100 * 1000 };

__attribute__((format(printf, 1, 0))) static char *sentence(const char *format, va_list arguments)
{
    char raw[1024];
    vsnprintf(raw, sizeof raw, format, arguments);
    return text_printable(span_of(raw));
}

void verdict_note(Verdict *verdict, const char *format, ...)
{
    if (verdict->note_count == VERDICT_MAX_NOTES)
        return;
    va_list arguments;
    va_start(arguments, format);
    verdict->notes[verdict->note_count++] = sentence(format, arguments);
    va_end(arguments);
}

void verdict_set(Verdict *verdict, bool valid, Limit limit, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = sentence(format, arguments);
    va_end(arguments);
    free(verdict->message);
    verdict->message = message;
    verdict->valid = valid;
    verdict->limit = limit;
}

void verdict_free(Verdict *verdict)
{
    free(verdict->message);
    for (unsigned i = 0; i < verdict->note_count; i++)
        free(verdict->notes[i]);
    *verdict = (Verdict){0};
}

static double divide(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

static double outcomes(const Result *result, Outcome outcome)
{
    return (double)result->tally.counts.outcomes[outcome];
}

static double responses(const Result *result)
{
    return (double)counts_responses(&result->tally.counts);
}

static double ok_share(const Result *result)
{
    return divide(outcomes(result, OUTCOME_OK), (double)result->scheduled);
}

/* `in_span` arrived in the span of rate_ratio, `in_all` at any time. */
static double share_of_rate(const Result *result, double in_span, double in_all)
{
    double share = divide(in_span, result->evidence.span_due);
    if (result->evidence.span_due < FEW_REQUESTS)
        share = fmin(share, divide(in_all, (double)result->scheduled));
    return share > 1 ? 1 : share;
}

static void set_rates(Result *result)
{
    const Evidence *evidence = &result->evidence;
    if (result->shape.closed) {
        double duration_s = (double)result->duration_ns / NS_PER_S;
        result->target_rate = result->achieved_rate = divide(evidence->window_arrived, duration_s);
        result->ok_rate = divide(evidence->window_arrived_ok, duration_s);
        result->rate_ratio = result->achieved_rate > 0 ? 1 : NAN;
        return;
    }
    result->target_rate = (result->shape.rate_start + result->shape.rate_end) / 2;
    result->rate_ratio = share_of_rate(result, evidence->span_arrived, responses(result));
    result->achieved_rate = result->rate_ratio * result->target_rate;
    result->ok_rate = result->target_rate * share_of_rate(result, evidence->span_arrived_ok,
                                                          outcomes(result, OUTCOME_OK));
}

typedef struct {
    char text[640];
} Phrase;

static Phrase cause_phrase(const Result *result, Cause cause)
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

static void judge_empty(Result *result)
{
    Cause cause = tally_main_cause(&result->tally);
    if (!cause) {
        verdict_set(&result->verdict, false, LIMIT_NONE,
                    "The run ended before any request was due.");
        return;
    }
    const char *address = result->connections.address;
    verdict_set(&result->verdict, false, limit_behind(cause), "Could not connect%s%s: %s. %s",
                address ? " to " : "", address ? address : "", cause_phrase(result, cause).text,
                advice_on(cause));
}

static double never_sent(const Result *result)
{
    return outcomes(result, OUTCOME_SHED) + outcomes(result, OUTCOME_UNSENT);
}

static double errors_of(const Result *result)
{
    return outcomes(result, OUTCOME_BAD_RESPONSE) + outcomes(result, OUTCOME_FAILED);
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
                cause_phrase(result, cause).text, rest.text, advice_on(cause));
}

static const char *generator_advice(const Result *result)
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

/* The requests that a connection could really hold. */
static double usable_depth(const Result *result)
{
    return fmax(1, result->shape.depth - result->evidence.depth_withheld);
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
    double spread_us = histogram_percentile_us(&result->service, 90) -
                       histogram_percentile_us(&result->service, 10);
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
    double sent = (double)result->service.total;
    double service_us =
        histogram_summary(&result->service).mean - divide(evidence->doubt_sum_us, sent);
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
            shortfall(result).text, generator_advice(result));
    else if (evidence->queue_sum_us > server_sum_us)
        blame_full_pool(result);
    else if (evidence->cut_off_service_sum_us > growth_sum_us)
        blame_deadline(result);
    else
        blame_server(result, service_us);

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
           late_us > (double)result->service.max_us / OVERRUN_FACTOR;
}

static bool errors_explain_it(const Result *result)
{
    double errors = errors_of(result),
           error_share = divide(errors, errors + outcomes(result, OUTCOME_OK));
    return !is_overrun(result) &&
           (error_share > 1 - VERDICT_VALID_SHARE ||
            (result->rate_ratio >= VERDICT_VALID_SHARE && errors > never_sent(result)));
}

static void judge_paced(Result *result)
{
    const LoadShape *shape = &result->shape;
    bool valid = result->ok_rate >= VERDICT_VALID_SHARE * result->target_rate &&
                 ok_share(result) >= VERDICT_VALID_SHARE;
    if (valid && shape->rate_start != shape->rate_end)
        verdict_set(&result->verdict, true, LIMIT_NONE,
                    "The ramp from %s to %s req/s held overall, and %s of the requests were ok.",
                    units_count(shape->rate_start).text, units_count(shape->rate_end).text,
                    units_share(ok_share(result)).text);
    else if (valid)
        verdict_set(&result->verdict, true, LIMIT_NONE,
                    "The rate of %s req/s held, and %s of the requests were ok.",
                    units_count(result->target_rate).text, units_share(ok_share(result)).text);
    else if (errors_explain_it(result))
        blame_errors(result);
    else
        blame_waiting(result);
}

static void judge_closed(Result *result)
{
    if (ok_share(result) < VERDICT_VALID_SHARE && !main_error(result))
        blame_deadline(result);
    else if (ok_share(result) < VERDICT_VALID_SHARE)
        blame_errors(result);
    else if (result->achieved_rate == 0)
        verdict_set(
            &result->verdict, true, LIMIT_NONE,
            "Every response came after the run's end, so it shows no rate. Run it for longer.");
    else if (fmax(result->evidence.busiest_thread_share, result->evidence.unread_share) >
             BUSY_SHARE)
        verdict_set(&result->verdict, true, LIMIT_GENERATOR,
                    "The generator was the busy side at %s req/s, so the server may take more. %s",
                    units_count(result->achieved_rate).text, generator_advice(result));
    else
        verdict_set(&result->verdict, true, LIMIT_NONE,
                    "The server answered %s req/s, and %s of the requests were ok.",
                    units_count(result->achieved_rate).text, units_share(ok_share(result)).text);
    if (responses(result) > 0)
        verdict_note(&result->verdict,
                     "Closed-loop latency hides stalls, because a waiting connection sends "
                     "nothing. Set a rate with -R to see what users would wait.");
}

static void note_missing_connections(Result *result)
{
    uint64_t established = result->connections.established;
    if (!established || established >= result->shape.connections)
        return;
    Cause cause = CAUSE_NONE + 1;
    while (cause < CAUSE_TIMEOUT && !result->cause_details[cause])
        cause++;
    verdict_note(&result->verdict, "Only %s of %s connections were up at the start%s%s.",
                 units_count((double)established).text, units_count(result->shape.connections).text,
                 cause < CAUSE_TIMEOUT ? ": " : "",
                 cause < CAUSE_TIMEOUT ? cause_phrase(result, cause).text : "");
}

static void add_notes(Result *result)
{
    Verdict *verdict = &result->verdict;
    const Evidence *evidence = &result->evidence;
    note_missing_connections(result);
    double lag_us = histogram_percentile_us(&result->lag, 99);
    if (verdict->limit != LIMIT_GENERATOR && lag_us >= NOTABLE_LAG_US &&
        lag_us > histogram_percentile_us(&result->tally.latency, 99) / 2)
        verdict_note(verdict,
                     "The generator's own lag (%s at p99) explains most of the p99. Give it CPUs "
                     "of its own (--cpus).",
                     units_time(lag_us).text);
    if (evidence->longest_pause_us >= NOTABLE_PAUSE_US)
        verdict_note(
            verdict,
            "The generator was held up for %s at one time. That wait is its own, not the server's.",
            units_time(evidence->longest_pause_us).text);
    if (evidence->late_reads > responses(result) / 100)
        verdict_note(
            verdict,
            "%s of the responses were read late and had no receive stamp of their own, so their "
            "times may include some of the generator's delay.",
            units_share(fmin(1, divide(evidence->late_reads, responses(result)))).text);
    double redirects =
        (double)(tally_status_class(&result->tally, 3) - result->tally.statuses[304]);
    if (redirects > responses(result) / 2)
        verdict_note(verdict,
                     "%s of the responses were redirects, which tactus does not follow. Aim at "
                     "where they lead.",
                     units_share(redirects / responses(result)).text);
    if (result->shape.closed && evidence->outage_share > 0.01)
        verdict_note(verdict,
                     "No connection was up for %s of the run. A closed loop sends nothing then, so "
                     "few requests show it.",
                     units_share(evidence->outage_share).text);
    if (evidence->depth_withheld > 0)
        verdict_note(verdict,
                     "The server allows only %.0f streams on a connection, not the %u asked for.",
                     usable_depth(result), result->shape.depth);
    if (evidence->stray_messages > 0)
        verdict_note(verdict,
                     "The server sent %s messages that answered no request, so others may have "
                     "been taken for replies. Check with --expect-echo.",
                     units_count(evidence->stray_messages).text);
    if (result->start_late_ns > 0)
        verdict_note(verdict, "The load began %s after --start-at.",
                     units_time((double)result->start_late_ns / NS_PER_US).text);
}

void verdict_judge(Result *result)
{
    verdict_free(&result->verdict);
    set_rates(result);
    if (!result->scheduled)
        judge_empty(result);
    else if (result->shape.closed)
        judge_closed(result);
    else
        judge_paced(result);
    add_notes(result);
}
