#include "load/worker.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    /* Writes between two looks at the sockets, so that responses are still read promptly. */
    WRITES_IN_A_ROW = 64,
    /* How long requests in flight are waited for once a run is cut short. */
    STOP_GRACE_NS = NS_PER_S,
    /* Not running for this long is a pause. No sleep is longer, so that every pause shows. */
    PAUSE_NS = 100 * NS_PER_MS,
    /* For stray responses, unless the server usually takes longer than this. */
    LONGEST_LISTEN_NS = 500 * NS_PER_MS,
};

bool worker_init(Worker *worker, const WorkerSpec *spec, Error *error)
{
    Platform *platform = spec->control->platform;
    Transport *transport = platform->open_transport(platform, error);
    if (!transport)
        return false;
    const Plan *plan = worker->plan = spec->pool.plan;
    worker->spec = *spec;
    worker->timing = (Timing){.transport = transport, .may_spin = spec->may_spin && !plan->closed};
    worker->arrivals = plan->closed ? arrivals_closed(plan, spec->schedule, spec->pool.first_count,
                                                      &spec->control->claimed, spec->feed)
                                    : arrivals_paced(spec->deal, spec->pool.thread, transport);
    flights_init(&worker->flights, plan);
    wire_init(&worker->wire, plan, spec->shape->depth, &worker->timing, &worker->flights,
              spec->feed);
    pool_init(&worker->pool, &spec->pool, &worker->wire);
    if (spec->idlers.count)
        idlers_init(&worker->idlers, &spec->idlers, &worker->pool);
    ledger_init(&worker->ledger, plan, spec->schedule, &spec->control->last_answer_ns);
    worker->unsent = (Unsent){.plan = plan,
                              .arrivals = worker->arrivals,
                              .pool = &worker->pool,
                              .ledger = &worker->ledger,
                              .dropped_ns = LONG_AGO_NS};
    worker->dispatch = (Dispatch){.arrivals = worker->arrivals,
                                  .feed = spec->feed,
                                  .flights = &worker->flights,
                                  .pool = &worker->pool,
                                  .timing = &worker->timing,
                                  .ledger = &worker->ledger,
                                  .unsent = &worker->unsent};
    return true;
}

void worker_free(Worker *worker)
{
    if (!worker->plan)
        return;
    idlers_free(&worker->idlers);
    pool_free(&worker->pool);
    wire_free(&worker->wire);
    flights_free(&worker->flights);
    ledger_free(&worker->ledger);
    worker->arrivals->kind->free(worker->arrivals);
    worker->timing.transport->free(worker->timing.transport);
}

void worker_wake(Worker *worker)
{
    worker->timing.transport->wake(worker->timing.transport);
}

static void notify(const Worker *worker)
{
    Platform *platform = worker->spec.control->platform;
    platform->notify(platform);
}

/* How much of the time from then until now lies in the window. */
static int64_t in_window_since_ns(const Worker *worker, int64_t from_ns)
{
    return ledger_inside_ns(&worker->ledger, from_ns - worker->origin_ns,
                            worker->timing.now_ns - worker->origin_ns);
}

static bool has_idlers(const Worker *worker)
{
    return worker->spec.idlers.count;
}

/* Their work may delay the load's requests, so the result says how much there was. */
static void note_idlers_work(Worker *worker, int64_t from_ns)
{
    timing_read(&worker->timing);
    if (worker->origin_ns)
        worker->idlers_ns += in_window_since_ns(worker, from_ns);
}

static void handle_event(Worker *worker, TransportEvent event)
{
    if (idlers_own(&worker->idlers, event.owner)) {
        int64_t from_ns = timing_read(&worker->timing);
        idlers_handle(&worker->idlers, event);
        note_idlers_work(worker, from_ns);
    } else {
        pool_handle(&worker->pool, event);
        dispatch_book_ended(&worker->dispatch);
    }
}

/* They wait for the pool, so that a server with few places has room for the load. */
static int64_t next_idlers_timer_ns(const Worker *worker)
{
    const Pool *pool = &worker->pool;
    return has_idlers(worker) && (pool->facts.established || worker->origin_ns)
               ? idlers_next_timer_ns(&worker->idlers)
               : NEVER_NS;
}

/* False if none was due. */
static bool run_idlers_timers(Worker *worker, int64_t yield_ns)
{
    if (next_idlers_timer_ns(worker) > worker->timing.now_ns)
        return false;
    int64_t from_ns = timing_read(&worker->timing);
    idlers_run_timers(&worker->idlers, yield_ns);
    note_idlers_work(worker, from_ns);
    return true;
}

static bool idlers_are_done(const Worker *worker)
{
    return next_idlers_timer_ns(worker) == NEVER_NS || idlers_are_settled(&worker->idlers);
}

static void handle_events(Worker *worker, const TransportNews *news)
{
    int64_t recent_ns = worker->timing.now_ns - DISPATCH_PROMPT_NS;
    /* Closed connections first, so that no request is given to one of them. */
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < news->count; i++) {
            if (news->events[i].ended != (pass == 0))
                continue;
            if (i + 1 < news->count)
                memory_prefetch(news->events[i + 1].owner, sizeof(PoolMember));
            handle_event(worker, news->events[i]);
            /* What falls due meanwhile goes at once. A backlog waits: writes in a row cost less. */
            int64_t waiting_ns = worker->arrivals->waiting_ns;
            if (pass && waiting_ns > recent_ns && waiting_ns <= worker->timing.now_ns)
                dispatch_send_due(&worker->dispatch, 1);
        }
    }
}

/* Before the load and after it: one round in which no request is due. */
static void tend_pool(Worker *worker, int64_t until_ns)
{
    TransportNews news;
    timing_wait(&worker->timing, NEVER_NS, min_ns(pool_next_timer_ns(&worker->pool), until_ns),
                &news);
    handle_events(worker, &news);
    pool_run_timers(&worker->pool);
}

/* Makes the pool, and keeps it up until every thread has one. False if the run was stopped first.
 */
static bool get_ready(Worker *worker)
{
    Control *control = worker->spec.control;
    worker->timing.polled_ns = timing_read(&worker->timing);
    for (bool has_pool = false, is_ready = false;;) {
        while (!has_pool && !worker->pool.pacer.last_failure && pool_grow(&worker->pool))
            continue;
        has_pool = has_pool || pool_become_ready(&worker->pool);
        /* If nothing came up the run may end here, and should not try again meanwhile. */
        worker->pool.is_needed = !has_pool || worker->pool.facts.established;
        run_idlers_timers(worker, NEVER_NS);
        if (!is_ready && has_pool && idlers_are_done(worker)) {
            is_ready = true;
            control->ready_count++;
            notify(worker);
        }
        if (control->origin_ns || control->stop_ns)
            return control->origin_ns != 0;
        tend_pool(worker, min_ns(next_idlers_timer_ns(worker), worker->timing.now_ns + NS_PER_S));
    }
}

static void end_window_at(Worker *worker, int64_t end_ns)
{
    worker->arrivals->kind->end_at(worker->arrivals, end_ns);
    worker->hold_until_ns = min_ns(worker->hold_until_ns, end_ns);
    worker->send_end_ns = min_ns(worker->send_end_ns, end_ns + UNSENT_GRACE_NS);
    idlers_end_at(&worker->idlers, end_ns);
    ledger_end_at(&worker->ledger, max_ns(0, end_ns - worker->origin_ns));
}

static PacketCounts count_packets(const Worker *worker)
{
    Transport *transport = worker->timing.transport;
    return transport->count_packets ? transport->count_packets(transport) : (PacketCounts){0};
}

static void begin(Worker *worker)
{
    int64_t origin_ns = worker->spec.control->origin_ns;
    worker->origin_ns = worker->dispatch.origin_ns = worker->unsent.origin_ns = origin_ns;
    worker->hold_until_ns =
        worker->plan->closed ? LONG_AGO_NS : origin_ns + worker->spec.schedule->end_ns;
    worker->send_end_ns = worker->give_up_ns = NEVER_NS;
    worker->turn_ns = origin_ns + worker->plan->interval_ns;
    worker->pool.failed_probes = 0;
    worker->early_packets = count_packets(worker);
    worker->arrivals->kind->begin(worker->arrivals, origin_ns);
    idlers_begin_ramp(&worker->idlers, origin_ns);
    end_window_at(worker, origin_ns + worker->ledger.end_ns);
    timing_read(&worker->timing);
}

static void heed_stops(Worker *worker)
{
    Control *control = worker->spec.control;
    int64_t stop_ns = atomic_load_explicit(&control->stop_ns, memory_order_relaxed);
    if (stop_ns && worker->give_up_ns == NEVER_NS) {
        end_window_at(worker, stop_ns);
        worker->give_up_ns = stop_ns + STOP_GRACE_NS;
    }
    int64_t now_ns = worker->timing.now_ns;
    if (feed_has_halted(worker->spec.feed) && now_ns < worker->send_end_ns) {
        /* The request that the script declined to make was never due, unless it was a backlog's. */
        int64_t waiting_ns = worker->arrivals->waiting_ns;
        end_window_at(worker,
                      waiting_ns > now_ns - UNSENT_GRACE_NS ? min_ns(waiting_ns, now_ns) : now_ns);
        worker->send_end_ns = now_ns;
        if (feed_failure(worker->spec.feed))
            control_stop(control);
    }
    /* Without keep-alive there is no pool to make first, so this is how a run finds nobody there.
     */
    if (!control->any_came_up) {
        if (worker->pool.facts.least_capacity)
            control->any_came_up = true;
        else if (worker->plan->connect_each && worker->pool.pacer.failures)
            control_stop(control);
    }
}

static void turn_page(Worker *worker)
{
    /* What becomes known once nothing is left to send belongs to the last interval. */
    const Ledger *ledger = &worker->ledger;
    int64_t end_ns = worker->arrivals->is_over ? ledger->due_end_ns : ledger->end_ns;
    int64_t now_ns = worker->timing.now_ns, interval_ns = worker->plan->interval_ns;
    int64_t interval = min_ns(now_ns - worker->origin_ns, end_ns - 1) / interval_ns;
    if (interval <= (int64_t)ledger->page->interval) {
        worker->turn_ns = NEVER_NS;
        return;
    }
    bool turned = ledger_turn_page(&worker->ledger, (uint64_t)interval);
    worker->turn_ns =
        turned ? worker->origin_ns + (interval + 1) * interval_ns : now_ns + NS_PER_MS;
    notify(worker);
}

/* When something other than a request or a socket next needs the thread. */
static int64_t next_chore_ns(const Worker *worker)
{
    int64_t now_ns = worker->timing.now_ns;
    int64_t chore_ns =
        min_ns(pool_next_timer_ns(&worker->pool), min_ns(worker->turn_ns, worker->give_up_ns));
    chore_ns = min_ns(chore_ns, next_idlers_timer_ns(worker));
    if (now_ns < worker->hold_until_ns)
        chore_ns = min_ns(chore_ns, worker->hold_until_ns);
    if (now_ns < worker->send_end_ns)
        chore_ns = min_ns(chore_ns, worker->send_end_ns);
    return min_ns(chore_ns, now_ns + PAUSE_NS);
}

static void note_pause(Worker *worker)
{
    int64_t now_ns = worker->timing.now_ns, pause_ns = now_ns - worker->timing.awake_ns;
    if (pause_ns < PAUSE_NS)
        return;
    /*
     * Sockets get a moment to catch up, or our own pause would read as the server's timeouts. But
     * not twice in a row, or a server that kept us busy enough would never time out.
     */
    if (worker->wire.expire_from_ns == LONG_AGO_NS)
        worker->wire.expire_from_ns = now_ns + PAUSE_NS;
    Evidence *evidence = &worker->ledger.evidence;
    if (now_ns >= worker->origin_ns)
        evidence->longest_pause_us =
            fmax(evidence->longest_pause_us, (double)ledger_to_us(pause_ns));
}

static void note_work(Worker *worker, int64_t from_ns)
{
    int64_t busy_ns = in_window_since_ns(worker, from_ns);
    worker->busy_ns += busy_ns;
    worker->ledger.page->busy_ns += busy_ns;
    worker->ledger.page->tally.counts.bytes_sent += worker->wire.sent_bytes;
    worker->wire.sent_bytes = 0;
}

/* What one round of the loop leaves for the next. */
typedef struct {
    bool worked;
    int64_t review_ns; /* when the arrivals or the unsent requests want another look */
} Round;

static Round run_round(Worker *worker, Round previous)
{
    Timing *timing = &worker->timing;
    Arrivals *arrivals = worker->arrivals;
    Pool *pool = &worker->pool;
    int64_t start_ns = timing->now_ns;
    uint32_t down_count = pool_down_count(pool);
    if (start_ns < worker->origin_ns)
        worker->early_reconnects = pool->facts.reconnects;

    /* After work, look without sleeping: so a sleep is idle time, and its timer seldom set in vain.
     */
    TransportNews news;
    bool slept = timing_wait(
        timing, pool->free_count ? arrivals->next_due_ns : NEVER_NS,
        previous.worked ? start_ns : min_ns(next_chore_ns(worker), previous.review_ns), &news);
    if (start_ns < worker->origin_ns && timing->now_ns >= worker->origin_ns &&
        worker->plan->warmup_ns)
        worker->early_packets = count_packets(worker);
    heed_stops(worker);
    if (timing->now_ns >= worker->turn_ns)
        turn_page(worker);
    if (timing->now_ns >= worker->send_end_ns)
        unsent_abandon(&worker->unsent, timing->now_ns);

    handle_events(worker, &news);
    Round round = {.review_ns = arrivals->kind->review(arrivals, timing->now_ns, pool->free_count)};
    round.worked = dispatch_send_due(&worker->dispatch, WRITES_IN_A_ROW) || news.count;
    pool->is_needed = !arrivals->is_over;
    /* A connect costs many requests' time, so a thread that is short of time gains nothing by it.
     */
    round.worked = round.worked || pool_grow(pool);
    round.worked |= run_idlers_timers(worker, pool->free_count ? arrivals->next_due_ns : NEVER_NS);
    if (round.worked)
        timing_read(timing);
    note_pause(worker);
    if (timing->now_ns >= worker->wire.expire_from_ns)
        worker->wire.expire_from_ns = LONG_AGO_NS;
    pool_run_timers(pool);
    dispatch_book_ended(&worker->dispatch);
    round.review_ns = min_ns(round.review_ns, unsent_review(&worker->unsent, timing->now_ns));

    if (round.worked)
        note_work(worker, slept ? news.now_ns : start_ns);
    if (down_count)
        worker->ledger.evidence.outage_sum_us +=
            down_count * (double)in_window_since_ns(worker, start_ns) / NS_PER_US;
    return round;
}

static bool is_done(const Worker *worker)
{
    return worker->timing.now_ns >= worker->give_up_ns ||
           (worker->arrivals->is_over && list_is_empty(&worker->flights.timed) &&
            worker->timing.now_ns >= worker->hold_until_ns && idlers_are_done(worker));
}

static void close_books(Worker *worker)
{
    unsent_abandon(&worker->unsent, worker->timing.now_ns);
    pool_abandon_requests(&worker->pool);
    dispatch_book_ended(&worker->dispatch);
    note_work(worker, worker->timing.now_ns);
    worker->packets = count_packets(worker);
    assert(list_is_empty(&worker->flights.timed) && list_is_empty(&worker->flights.moved));
}

static int64_t usual_service_ns(const Worker *worker)
{
    return (int64_t)histogram_percentile_us(&worker->ledger.whole.service, 50) * NS_PER_US;
}

/*
 * Where responses are paired with requests by order alone, one too many shifts every later pair. In
 * closed loop a request is always waiting, so the extra one shows only after the last request.
 */
static void listen_for_strays(Worker *worker)
{
    if (!worker->plan->closed || worker->plan->protocol->cancel)
        return;
    int64_t listen_ns = min_ns(worker->ledger.longest_service_ns * 3 / 2, LONGEST_LISTEN_NS);
    if (worker->ledger.backlog.answered)
        listen_ns = max_ns(
            listen_ns, min_ns(worker->ledger.longest_service_ns, usual_service_ns(worker)) * 3 / 2);
    int64_t until_ns = worker->origin_ns + worker->ledger.last_finish_ns + listen_ns;
    worker->pool.is_needed = false;
    do
        tend_pool(worker, until_ns);
    while (worker->timing.now_ns < until_ns && !worker->spec.control->stop_ns);
}

void worker_main(void *argument)
{
    Worker *worker = argument;
    bool begins = get_ready(worker);
    if (begins) {
        begin(worker);
        Round round = {.worked = true};
        do
            round = run_round(worker, round);
        while (!is_done(worker));
        close_books(worker);
    }
    /* The connections stay open, so that closing them is no part of the server's cost. */
    ledger_close(&worker->ledger);
    notify(worker);
    if (begins)
        listen_for_strays(worker);
}

int64_t worker_end_ns(const Worker *worker)
{
    const Ledger *ledger = &worker->ledger;
    if (!worker->plan->closed)
        return min_ns(ledger->end_ns, max_ns(ledger->due_end_ns, ledger->last_finish_ns + 1));
    const Arrivals *arrivals = worker->arrivals;
    return arrivals->is_used_up ? min_ns(ledger->end_ns, ledger->last_finish_ns + 1)
                                : ledger->end_ns;
}

static void conclude_evidence(Worker *worker)
{
    const Pool *pool = &worker->pool;
    const Wire *wire = &worker->wire;
    Evidence *evidence = &worker->ledger.evidence;
    double window_ns = (double)max_ns(1, worker_end_ns(worker));
    evidence->busiest_thread_share = fmin(1, (double)worker->busy_ns / window_ns);
    evidence->idle_share = fmin(1, (double)worker->idlers_ns / window_ns);
    evidence->script_share = fmin(1, (double)feed_script_ns(worker->spec.feed) /
                                         (window_ns + (double)worker->plan->warmup_ns));
    evidence->unread_share =
        (double)wire->unread_ns / window_ns / pool->count / wire->context.depth;
    evidence->dropped_packets =
        fmax(0, (double)worker->packets.dropped - (double)worker->early_packets.dropped);
    evidence->late_reads = (double)wire->late_reads;
    evidence->stray_messages = (double)wire->context.stray_messages;
    evidence->unserved_connections = (double)(pool->count - pool->facts.answered_in_window);
    if (pool->facts.least_capacity)
        evidence->depth_withheld = wire->context.depth - pool->facts.least_capacity;
}

static void report_connections(Worker *worker, Result *result)
{
    const Pool *pool = &worker->pool;
    ConnectionFacts *facts = &result->connections;
    facts->answered += pool->facts.answered;
    facts->peak += pool->facts.peak;
    facts->reconnects += worker->origin_ns ? pool->facts.reconnects - worker->early_reconnects : 0;
    if (worker->timing.transport->count_packets)
        facts->retransmissions =
            fmax(0, facts->retransmissions) +
            (double)(worker->packets.retransmitted - worker->early_packets.retransmitted);
    if (pool->facts.handshake_ns && isnan(facts->connect_us)) {
        facts->connect_us = (double)ledger_to_us(pool->facts.connect_ns);
        if (worker->plan->destination.tls)
            facts->handshake_us = (double)ledger_to_us(pool->facts.handshake_ns);
    }
    if (!result->tls.version[0])
        result->tls = *link_io_tls_facts(worker->wire.context.io);
    for (unsigned i = 0; i < pool->routes.count; i++) {
        const Route *route = &pool->routes.items[i];
        AddressUse use = worker->ledger.routes[i];
        use.connects = route->connects;
        use.failed_connects = route->failed_connects;
        if (use.connects || use.failed_connects)
            result_add_address(result, address_text(&route->address).text, &use);
    }
}

void worker_report(Worker *worker, Result *result)
{
    report_connections(worker, result);
    if (has_idlers(worker))
        idlers_report(&worker->idlers, &result->connections.idle);
    for (size_t i = 0; i < CAUSE_COUNT; i++) {
        if (worker->flights.cause_details[i] &&
            !(result->cause_details[i] && *result->cause_details[i])) {
            free(result->cause_details[i]);
            result->cause_details[i] = worker->flights.cause_details[i];
            worker->flights.cause_details[i] = NULL;
        }
    }
    if (!worker->origin_ns)
        return;
    conclude_evidence(worker);
    result->scheduled += worker->arrivals->kind->scheduled(worker->arrivals);
    ledger_report(&worker->ledger, result);
}
