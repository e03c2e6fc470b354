#include "analysis/verdict_state.h"

/* Below this, lag is the cost of a wake-up and not worth a note. */
enum { NOTABLE_LAG_US = 100, NOTABLE_PAUSE_US = 100 * 1000 };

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
                 cause < CAUSE_TIMEOUT ? verdict_cause_phrase(result, cause).text : "");
}

void verdict_add_notes(Result *result)
{
    Verdict *verdict = &result->verdict;
    const Evidence *evidence = &result->evidence;
    note_missing_connections(result);
    double lag_us = histogram_percentile_us(&result->tally.lag, 99);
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
