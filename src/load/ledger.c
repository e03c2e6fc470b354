#include "load/ledger.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

void ledger_init(Ledger *ledger, const Plan *plan, const Schedule *schedule)
{
    ledger->page = ledger->pages;
    ledger->end_ns = plan->duration_ns ? plan->duration_ns : PLAN_MAX_TIME_NS;
    ledger->keepup.end_ns = schedule->end_ns;
    ledger->paced = !plan->closed;
    ledger->omit_timeouts = plan->omit_timeouts;
    ledger->entry_count = source_traits(plan->source)->entry_count;
    ledger->entries = ledger->entry_count ? memory_new(ledger->entry_count, sizeof(Tally)) : NULL;
}

void ledger_free(Ledger *ledger)
{
    for (size_t i = 0; i < LEDGER_PAGES; i++)
        tally_free(&ledger->pages[i].tally);
    for (size_t i = 0; i < ledger->entry_count; i++)
        tally_free(&ledger->entries[i]);
    free(ledger->entries);
    histogram_free(&ledger->queue);
    histogram_free(&ledger->lag);
    histogram_free(&ledger->service);
    keepup_free(&ledger->keepup);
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
    if (!has_response(sample->ending))
        return;
    histogram_record(&tally->first_byte, ledger_to_us(sample->first_byte_ns - sample->due_ns), 1);
    tally->statuses[sample->status]++;
    counts->errors[ERROR_NON_2XX_3XX] += sample->status >= 400 || sample->status == 101;
    counts->bytes += sample->bytes;
}

static void weigh(Evidence *evidence, double lag_ns, double queue_ns)
{
    evidence->lag_sum_us += lag_ns * 1e-3;
    evidence->queue_sum_us += queue_ns * 1e-3;
}

/* What a paced run's verdict needs to know of the server's pace. */
static void watch_pace(Ledger *ledger, const Sample *sample)
{
    Evidence *evidence = &ledger->evidence;
    int64_t service_ns = sample->finish_ns - sample->sent_ns - sample->doubt_ns;
    if (sample->due_ns >= 0) {
        weigh(evidence, (double)ledger->last_lag_ns, (double)sample->queue_ns);
        evidence->doubt_sum_us += (double)sample->doubt_ns * 1e-3;
        if (sample->ending.outcome == OUTCOME_SHED)
            evidence->cut_off_service_sum_us += (double)service_ns * 1e-3;
    }
    if (sample->pool_was_full) {
        evidence->full_count++;
        evidence->full_service_sum_us += (double)service_ns * 1e-3;
    }
    if (!has_response(sample->ending))
        return;
    if (sample->is_first) {
        evidence->first_count++;
        evidence->first_service_sum_us += (double)service_ns * 1e-3;
    }
    keepup_record(&ledger->keepup, sample->due_ns, service_ns, sample->finish_ns,
                  sample->ending.outcome == OUTCOME_OK);
}

void ledger_record(Ledger *ledger, const Sample *sample)
{
    int64_t lag_ns = sample->sent_ns - sample->due_ns - sample->queue_ns;
    ledger->last_service_ns = sample->finish_ns - sample->sent_ns;
    ledger->last_lag_ns = lag_ns + sample->doubt_ns;
    ledger->last_finish_ns = max_ns(ledger->last_finish_ns, sample->finish_ns);
    if (has_response(sample->ending) && sample->finish_ns >= 0 &&
        sample->finish_ns < ledger->end_ns) {
        ledger->page->arrived++;
        ledger->page->arrived_ok += sample->ending.outcome == OUTCOME_OK;
    }
    if (ledger->paced)
        watch_pace(ledger, sample);
    if (sample->due_ns < 0)
        return;

    count_sample(ledger, &ledger->page->tally, sample);
    if (ledger->entries)
        count_sample(ledger, &ledger->entries[sample->entry], sample);
    if (!is_sample(ledger, sample->ending))
        return;
    histogram_record(&ledger->service, ledger_to_us(sample->finish_ns - sample->sent_ns), 1);
    /* In closed loop nothing waits, and ledger_report fills these two in at once. */
    if (ledger->paced) {
        histogram_record(&ledger->queue, ledger_to_us(sample->queue_ns), 1);
        histogram_record(&ledger->lag, ledger_to_us(lag_ns), 1);
    }
}

void ledger_drop(Ledger *ledger, const Drop *drop)
{
    count_ending(ledger, &ledger->page->tally, drop->ending, drop->age_ns, drop->count);
    for (size_t i = 0; i < ledger->entry_count; i++)
        count_ending(ledger, &ledger->entries[i], drop->ending, drop->age_ns, drop->by_entry[i]);
    double count = (double)drop->count;
    int64_t lag_ns = min_ns(drop->lag_ns, drop->age_ns);
    weigh(&ledger->evidence, count * (double)lag_ns, count * (double)(drop->age_ns - lag_ns));
}

void ledger_end_at(Ledger *ledger, int64_t end_ns)
{
    ledger->end_ns = min_ns(ledger->end_ns, end_ns);
    ledger->keepup.end_ns = min_ns(ledger->keepup.end_ns, end_ns);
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

void ledger_report(const Ledger *ledger, Result *result)
{
    histogram_add(&result->tally.service, &ledger->service);
    histogram_add(&result->tally.queue, &ledger->queue);
    histogram_add(&result->tally.lag, &ledger->lag);
    if (!ledger->paced) {
        histogram_record(&result->tally.queue, 0, ledger->service.total);
        histogram_record(&result->tally.lag, 0, ledger->service.total);
    }
    for (size_t i = 0; i < ledger->entry_count; i++)
        add_tally(&result->entries[i].tally, &ledger->entries[i]);
    evidence_add(&result->evidence, &ledger->evidence);
    result->connections.retries += ledger->retries;
}
