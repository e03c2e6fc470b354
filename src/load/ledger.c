#include "load/ledger.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

void ledger_init(Ledger *ledger, const Plan *plan, const Schedule *schedule,
                 _Atomic int64_t *last_answer_ns)
{
    ledger->page = ledger->pages;
    ledger->end_ns = plan->duration_ns ? plan->duration_ns : PLAN_MAX_TIME_NS;
    ledger->due_end_ns = min_ns(ledger->end_ns, schedule->end_ns);
    ledger->timeout_us = (uint64_t)(plan->timeout_ns / NS_PER_US);
    ledger->paced = !plan->closed;
    ledger->omit_timeouts = plan->omit_timeouts;
    ledger->silences.last_answer_ns = last_answer_ns;
    const SourceTraits *traits = source_traits(plan->source);
    ledger->can_wait = ledger->paced || traits->has_users;
    journeys_init(&ledger->journeys, traits->journey_names, traits->journey_count);
    ledger->entry_count = traits->entry_count;
    ledger->entries = ledger->entry_count ? memory_new(ledger->entry_count, sizeof(Entry)) : NULL;
}

void ledger_free(Ledger *ledger)
{
    for (size_t i = 0; i < LEDGER_PAGES; i++)
        tally_free(&ledger->pages[i].tally);
    for (size_t i = 0; i < ledger->entry_count; i++)
        entry_free(&ledger->entries[i]);
    free(ledger->entries);
    journeys_free(&ledger->journeys);
    tally_free(&ledger->whole);
    backlog_free(&ledger->backlog);
    histogram_free(&ledger->silences.stalls.lengths);
}

static bool has_response(Ending ending)
{
    return ending.outcome == OUTCOME_OK || ending.outcome == OUTCOME_BAD_RESPONSE;
}

static bool is_sample(const Ledger *ledger, Ending ending)
{
    return ending.outcome != OUTCOME_SHED &&
           !(ending.cause == CAUSE_TIMEOUT && ledger->omit_timeouts);
}

static inline void count_ending(const Ledger *ledger, Tally *tally, Ending ending,
                                int64_t latency_ns, uint64_t count)
{
    tally->counts.outcomes[ending.outcome] += count;
    if (ending.outcome == OUTCOME_OK) {
        histogram_record(&tally->ok_latency, ledger_to_us(latency_ns), count);
        return;
    }
    if (ending.cause)
        tally->causes[ending.cause] += count;
    if (ending.outcome == OUTCOME_FAILED || ending.outcome == OUTCOME_SHED)
        tally->counts.errors[ending.error] += count;
    if (ending.cause == CAUSE_TIMEOUT)
        tally->timeout_us = ledger->timeout_us;
    if (ending.cause == CAUSE_MISMATCH)
        tally->counts.errors[ERROR_MISMATCH] += count;
    if (is_sample(ledger, ending))
        histogram_record(&tally->latency, ledger_to_us(latency_ns), count);
}

static inline void count_sample(const Ledger *ledger, Tally *tally, const Sample *sample)
{
    Counts *counts = &tally->counts;
    count_ending(ledger, tally, sample->ending, sample->finish_ns - sample->due_ns, 1);
    counts->max_schedule_lag_us =
        max_u64(counts->max_schedule_lag_us, ledger_to_us(sample->sent_ns - sample->due_ns));
    counts->bytes += sample->bytes;
    if (!has_response(sample->ending))
        return;
    tally->statuses[sample->status]++;
    counts->errors[ERROR_NON_2XX_3XX] += sample->status >= 400 || sample->status == 101;
}

static int64_t lag_ns_of(const Sample *sample)
{
    return sample->sent_ns - sample->due_ns - sample->queue_ns;
}

static inline void time_sample(const Ledger *ledger, Tally *tally, Backlog *backlog,
                               const Sample *sample)
{
    if (has_response(sample->ending))
        backlog_record(backlog, sample->due_ns, sample->finish_ns, ledger->due_end_ns);
    if (!is_sample(ledger, sample->ending))
        return;
    if (sample->bytes) {
        int64_t at_ns = min_ns(max_ns(sample->first_byte_ns, sample->sent_ns), sample->finish_ns);
        histogram_record(&tally->first_byte, ledger_to_us(at_ns - sample->due_ns), 1);
    }
    histogram_record(&tally->service, ledger_to_us(sample->finish_ns - sample->sent_ns), 1);
    /* Where nothing waits, ledger_report fills these two in at once. */
    if (ledger->can_wait) {
        histogram_record(&tally->queue, ledger_to_us(sample->queue_ns), 1);
        histogram_record(&tally->lag, ledger_to_us(lag_ns_of(sample)), 1);
    }
}

static void weigh_wait(Evidence *evidence, double lag_ns, double queue_ns)
{
    evidence->lag_sum_us += lag_ns * 1e-3;
    evidence->queue_sum_us += queue_ns * 1e-3;
}

static void note_error(Evidence *evidence, Ending ending, int64_t due_ns)
{
    bool is_error = ending.outcome == OUTCOME_BAD_RESPONSE ||
                    (ending.outcome == OUTCOME_FAILED && ending.cause != CAUSE_INTERRUPTED);
    if (is_error)
        evidence->last_error_due_us = fmax(evidence->last_error_due_us, (double)due_ns * 1e-3);
}

/* Any response tells of the server, even one to a request of the warm-up. */
static void note_response(Ledger *ledger, const Sample *sample)
{
    Evidence *evidence = &ledger->evidence;
    int64_t service_ns = sample->finish_ns - sample->sent_ns - sample->doubt_ns;
    bool is_ok = sample->ending.outcome == OUTCOME_OK;
    if (sample->finish_ns >= 0 && sample->finish_ns < ledger->end_ns) {
        ledger->page->arrived++;
        ledger->page->arrived_ok += is_ok;
    }
    if (is_ok)
        ledger->last_ok_ns = max_ns(ledger->last_ok_ns, sample->finish_ns);
    if (sample->is_first) {
        evidence->first_count++;
        evidence->first_slowest_us = fmax(evidence->first_slowest_us, (double)service_ns * 1e-3);
    }
    ledger->longest_service_ns = max_ns(ledger->longest_service_ns, service_ns);
    silences_note_answer(&ledger->silences, sample->sent_ns, sample->sent_ns + service_ns,
                         ledger->end_ns);
}

/* How a closed loop spent this much of one connection's time. */
static void weigh_time(Ledger *ledger, const Sample *sample)
{
    Evidence *evidence = &ledger->evidence;
    int64_t service_ns = sample->finish_ns - sample->sent_ns;
    int64_t inside_ns = ledger_inside_ns(ledger, sample->sent_ns, sample->finish_ns);
    bool is_ok = sample->ending.outcome == OUTCOME_OK, is_over = sample->finish_ns < ledger->end_ns;
    if (has_response(sample->ending) && (inside_ns || (is_over && sample->sent_ns >= 0))) {
        double part = inside_ns == service_ns ? 1 : (double)inside_ns / (double)service_ns;
        evidence->window_served += part;
        evidence->window_served_ok += is_ok ? part : 0;
    }
    if (!is_ok && sample->ending.cause != CAUSE_INTERRUPTED)
        evidence->wasted_sum_us += (double)inside_ns * 1e-3;
    else if (is_over)
        ledger->longest_inside_ns = max_ns(ledger->longest_inside_ns, service_ns);
    else if (ledger->longest_inside_ns &&
             inside_ns - sample->doubt_ns > STALL_LEAST_NS + 2 * ledger->longest_inside_ns)
        evidence->hung_sum_us += (double)inside_ns * 1e-3;
}

void ledger_record(Ledger *ledger, const Sample *sample)
{
    assert(sample->queue_ns >= 0 && lag_ns_of(sample) >= 0 && sample->sent_ns <= sample->finish_ns);
    Evidence *evidence = &ledger->evidence;
    ledger->last_finish_ns = max_ns(ledger->last_finish_ns, sample->finish_ns);
    if (has_response(sample->ending))
        note_response(ledger, sample);
    else if (sample->ending.cause == CAUSE_INTERRUPTED)
        silences_note_answer(&ledger->silences, sample->sent_ns, sample->finish_ns, ledger->end_ns);
    if (!ledger->paced)
        weigh_time(ledger, sample);
    if (sample->due_ns < 0)
        return;

    count_sample(ledger, &ledger->page->tally, sample);
    time_sample(ledger, &ledger->whole, &ledger->backlog, sample);
    if (ledger->entries) {
        Entry *entry = &ledger->entries[sample->entry];
        count_sample(ledger, &entry->tally, sample);
        time_sample(ledger, &entry->tally, &entry->backlog, sample);
    }
    AddressUse *use = &ledger->routes[sample->route];
    use->requests++;
    use->ok += sample->ending.outcome == OUTCOME_OK;
    use->latency_sum_us += ledger_to_us(sample->finish_ns - sample->due_ns);
    ledger->retries += sample->retried;
    note_error(evidence, sample->ending, sample->due_ns);
    if (!ledger->can_wait)
        return;
    weigh_wait(evidence, (double)(lag_ns_of(sample) + sample->doubt_ns), (double)sample->queue_ns);
    evidence->doubt_sum_us += (double)sample->doubt_ns * 1e-3;
    if (sample->ending.outcome == OUTCOME_SHED)
        evidence->cut_off_service_sum_us +=
            (double)(sample->finish_ns - sample->sent_ns - sample->doubt_ns) * 1e-3;
}

void ledger_drop(Ledger *ledger, const Drop *drop)
{
    count_ending(ledger, &ledger->page->tally, drop->ending, drop->age_ns, drop->count);
    for (size_t i = 0; i < ledger->entry_count; i++)
        count_ending(ledger, &ledger->entries[i].tally, drop->ending, drop->age_ns,
                     drop->by_entry[i]);
    note_error(&ledger->evidence, drop->ending, drop->due_ns);
    if (!ledger->paced) {
        ledger->last_finish_ns = max_ns(ledger->last_finish_ns, drop->due_ns + drop->age_ns);
        return;
    }
    double count = (double)drop->count;
    int64_t lag_ns = min_ns(drop->lag_ns, drop->age_ns);
    weigh_wait(&ledger->evidence, count * (double)lag_ns, count * (double)(drop->age_ns - lag_ns));
}

void ledger_record_journey(Ledger *ledger, const JourneySample *sample)
{
    Journeys *journeys = &ledger->journeys;
    assert(sample->journey < journeys->count && sample->active_ns >= 0);
    if (sample->due_ns < 0)
        return;
    uint64_t time_us = ledger_to_us(sample->active_ns);
    journey_tally_record(&journeys->each[sample->journey].tally, sample->end, time_us,
                         sample->count);
}

void ledger_end_at(Ledger *ledger, int64_t end_ns)
{
    ledger->end_ns = min_ns(ledger->end_ns, end_ns);
    ledger->due_end_ns = min_ns(ledger->due_end_ns, end_ns);
}

bool ledger_turn_page(Ledger *ledger, uint64_t interval)
{
    uint64_t next = ledger->handed + 1;
    if (next - ledger->collected >= LEDGER_PAGES)
        return false;
    ledger->page = &ledger->pages[next % LEDGER_PAGES];
    ledger->page->interval = interval;
    ledger->handed = next;
    ledger->reached = interval;
    return true;
}

void ledger_close(Ledger *ledger)
{
    ledger->handed++;
    ledger->reached = UINT64_MAX;
}

/* Keeping ok requests out of `latency` until now saves the thread a histogram for each. */
static void add_tally(Tally *sum, const Tally *part)
{
    tally_add(sum, part);
    histogram_add(&sum->latency, &part->ok_latency);
}

void ledger_collect(Ledger *ledger, uint64_t interval, LedgerPage *sum)
{
    int64_t busy_ns = 0;
    for (; ledger->collected < ledger->handed; ledger->collected++) {
        LedgerPage *page = &ledger->pages[ledger->collected % LEDGER_PAGES];
        if (page->interval > interval)
            break;
        add_tally(&sum->tally, &page->tally);
        sum->arrived += page->arrived;
        sum->arrived_ok += page->arrived_ok;
        busy_ns += page->busy_ns;
        tally_clear(&page->tally);
        page->arrived = page->arrived_ok = 0;
        page->busy_ns = 0;
    }
    sum->busy_ns = max_ns(sum->busy_ns, busy_ns);
}

static void report_part(const Ledger *ledger, Tally *tally, Backlog *backlog, Tally *sum,
                        Backlog *backlog_sum)
{
    if (!ledger->can_wait) {
        histogram_record(&tally->queue, 0, tally->service.total);
        histogram_record(&tally->lag, 0, tally->service.total);
    }
    add_tally(sum, tally);
    backlog->end_ns = ledger->due_end_ns;
    backlog_add(backlog_sum, backlog);
}

static void report_journeys(Journeys *journeys, Journeys *sum)
{
    for (unsigned i = 0; i < journeys->count; i++)
        journey_tally_add(&journeys->tally, &journeys->each[i].tally);
    journeys_add(sum, journeys);
}

void ledger_report(Ledger *ledger, Result *result)
{
    report_journeys(&ledger->journeys, &result->journeys);
    report_part(ledger, &ledger->whole, &ledger->backlog, &result->tally, &result->backlog);
    for (size_t i = 0; i < ledger->entry_count; i++)
        report_part(ledger, &ledger->entries[i].tally, &ledger->entries[i].backlog,
                    &result->entries[i].tally, &result->entries[i].backlog);
    ledger->evidence.last_ok_us = (double)ledger_to_us(ledger->last_ok_ns);
    evidence_add(&result->evidence, &ledger->evidence);
    silences_close(&ledger->silences, ledger->end_ns);
    stalls_add(&result->stalls, &ledger->silences.stalls);
    result->connections.retries += ledger->retries;
}
