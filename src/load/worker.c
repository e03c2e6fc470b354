#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "load/engine.h"

enum {
    /* Writes between two looks at the sockets, so that responses are still read promptly. */
    WRITES_IN_A_ROW = 64,
    /* A request that is later than this is part of a backlog. */
    PROMPT_NS = 50 * NS_PER_US,

    /* How long requests in flight are waited for once a run is cut short. */
    STOP_GRACE_NS = NS_PER_S,
    /* Not running for this long is a pause. No sleep is longer, so that every pause shows. */
    PAUSE_NS = 100 * NS_PER_MS,
    /* More than two clock readings in a row differ by, unless the wall clock has been stepped. */
    CLOCK_STEP_NS = 2 * NS_PER_US,
};

static void end_window_at(Worker *worker, int64_t end_ns)
{
    worker->due_end_ns = min_ns(worker->due_end_ns, end_ns);
    worker->send_end_ns =
        min_ns(worker->send_end_ns, end_ns + (worker->plan->closed ? 0 : BACKLOG_GRACE_NS));
    ledger_end_at(&worker->ledger, max_ns(0, end_ns));
}

bool worker_init(Worker *worker, Run *run, uint32_t index, Error *error)
{
    const Plan *plan = worker->plan = run->plan;
    const SourceTraits *traits = source_traits(plan->source);
    worker->run = run;
    worker->index = index;
    worker->delays = traits->delays;
    worker->whole_batches = plan->closed && (traits->batch > 1 || traits->delays);
    worker->requests_per_connection = plan->connect_each ? max_u64(1, traits->batch)
                                      : plan->requests_per_connection
                                          ? plan->requests_per_connection
                                          : UINT64_MAX;
    worker->due_end_ns = worker->send_end_ns = worker->give_up_ns = NEVER_NS;
    worker->expire_from_ns = worker->drop_ns = LONG_AGO_NS;
    worker->turn_ns = plan->interval_ns;
    worker->waiter = (Waiter){.may_spin = run->may_spin && !plan->closed,
                              .may_nap = run->server_is_local && plan->closed};
    worker->context = (ClientContext){.io = link_io_new(),
                                      .events = FLIGHT_EVENTS,
                                      .depth = run->shape.depth,
                                      .want_fields = traits->reads_fields,
                                      .want_body = traits->reads_body,
                                      .upgrade_head = traits->upgrade_head,
                                      .binary = traits->binary};
    plan->protocol->thread_start(&worker->context);
    lane_init(&worker->lane, &run->schedule, index, run->shape.threads, run->shape.connections);
    ledger_init(&worker->ledger, plan, &run->schedule);
    end_window_at(worker, worker->ledger.end_ns);
    pool_init(worker);
    /* Untouched pages cost nothing, so only as many flights take memory as are ever under way. */
    worker->flight_store =
        memory_new((size_t)worker->pool.count * run->shape.depth, sizeof(Flight));
    list_init(&worker->flights);
    list_init(&worker->spare_flights);
    list_init(&worker->moved);
    return poller_open(&worker->poller, error);
}

void worker_free(Worker *worker)
{
    if (!worker->run)
        return;
    for (size_t i = 0; i < worker->pool.count; i++)
        connection_abandon(worker, &worker->pool.connections[i]);
    for (size_t i = 0; i < worker->flights_used; i++) {
        reply_free(&worker->flight_store[i].reply);
        buffer_free(&worker->flight_store[i].storage);
    }
    for (size_t i = 0; i < CAUSE_COUNT; i++)
        free(worker->cause_details[i]);
    free(worker->flight_store);
    worker->plan->protocol->thread_stop(&worker->context);
    link_io_free(worker->context.io);
    pool_free(&worker->pool);
    ledger_free(&worker->ledger);
    poller_close(&worker->poller);
}

static void follow_wall_clock(Worker *worker)
{
    int64_t drift_ns = clock_read_ns(CLOCK_REALTIME) - worker->unix_origin_ns - worker->now_ns;
    if (llabs(drift_ns) > CLOCK_STEP_NS)
        worker->unix_origin_ns = worker->origin_ns + clock_unix_offset_ns();
}

static void handle_events(Worker *worker, int count)
{
    int64_t recent_ns = worker->now_ns - PROMPT_NS;
    if (count)
        follow_wall_clock(worker);
    /* Closed connections first, so that no request is given to one of them. */
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < count; i++) {
            PollerEvent event = poller_event(&worker->poller, i);
            if (!event.owner || event.ended != (pass == 0))
                continue;
            if (i + 1 < count)
                prefetch(poller_event(&worker->poller, i + 1).owner, sizeof(Connection));
            transfer_handle(worker, event.owner, event);
            /* What falls due meanwhile goes at once. A backlog waits, since writes in a row cost
             * less. */
            if (pass && worker->begun && worker->lane.next_due_ns > recent_ns &&
                worker->lane.next_due_ns <= worker->now_ns && !worker->plan->closed)
                dispatch_due(worker, 1);
        }
    }
}

static int wait_for_events(Worker *worker, int64_t sleep_ns)
{
    int count = poller_wait(&worker->poller, sleep_ns);
    worker->round++;
    worker_read_clock(worker);
    return count;
}

static void run_timers(Worker *worker)
{
    for (Connection *connection; (connection = pool_take_to_dial(worker));)
        connection_dial(worker, connection);
    int64_t now_ns = worker->now_ns;
    if (now_ns < worker->expire_from_ns)
        return;
    for (Deadline *timer; (timer = deadlines_take_due(&worker->pool.timers, now_ns));)
        connection_wake(worker, CONTAINER_OF(timer, Connection, timer));
    for (Flight *flight; (flight = flight_first(worker)) && flight->expires_ns <= now_ns;)
        connection_expire(worker, flight);
}

static int64_t next_timer_ns(const Worker *worker)
{
    const Flight *flight = flight_first(worker);
    int64_t timer_ns = min_ns(pool_next_timer_ns(worker), flight ? flight->expires_ns : NEVER_NS);
    return max_ns(timer_ns, worker->expire_from_ns);
}

/* Makes the pool, and keeps it up until every thread has one. False if the run was stopped first.
 */
static bool get_ready(Worker *worker)
{
    Run *run = worker->run;
    worker_read_clock(worker);
    for (;;) {
        run_timers(worker);
        if (pool_settle(worker)) {
            run->ready_count++;
            sem_post(run->news);
        }
        if (run->origin_ns || run->stop_ns)
            return run->origin_ns != 0;
        handle_events(worker, wait_for_events(worker, min_ns(next_timer_ns(worker) - worker->now_ns,
                                                             NS_PER_S)));
    }
}

static void heed_stops(Worker *worker)
{
    int64_t stop_ns = atomic_load_explicit(&worker->run->stop_ns, memory_order_relaxed);
    if (stop_ns && worker->give_up_ns == NEVER_NS) {
        end_window_at(worker, stop_ns - worker->origin_ns);
        worker->give_up_ns = stop_ns - worker->origin_ns + STOP_GRACE_NS;
    }
    if (feed_has_halted(worker->feed) && worker->now_ns < worker->send_end_ns) {
        end_window_at(worker, worker->now_ns);
        worker->send_end_ns = worker->now_ns;
        if (feed_failure(worker->feed))
            run_stop(worker->run);
    }
}

/* A paced window lasts to the end of its schedule, even when the last response has come before. */
static int64_t hold_until_ns(const Worker *worker)
{
    return worker->plan->closed ? LONG_AGO_NS
                                : min_ns(worker->run->schedule.end_ns, worker->due_end_ns);
}

static bool is_done(const Worker *worker)
{
    return worker->now_ns >= worker->give_up_ns ||
           (dispatch_next_due_ns(worker) == NEVER_NS && !flight_first(worker) &&
            worker->now_ns >= hold_until_ns(worker));
}

static void turn_page(Worker *worker)
{
    /* What becomes known once nothing is left to send belongs to the last interval. */
    int64_t end_ns = worker->ledger.end_ns, interval_ns = worker->plan->interval_ns;
    if (!worker->plan->closed && worker->lane.next_due_ns == NEVER_NS)
        end_ns = min_ns(end_ns, worker->run->schedule.end_ns);
    int64_t interval = min_ns(worker->now_ns, end_ns - 1) / interval_ns;
    if (interval <= (int64_t)worker->ledger.page->interval) {
        worker->turn_ns = NEVER_NS;
        return;
    }
    bool turned = ledger_turn_page(&worker->ledger, (uint64_t)interval);
    worker->turn_ns = turned ? (interval + 1) * interval_ns : worker->now_ns + NS_PER_MS;
    sem_post(worker->run->news);
}

/* How long until something other than a request or a socket needs the thread. */
static int64_t until_chore_ns(const Worker *worker, int64_t drop_ns)
{
    int64_t chore_ns =
        min_ns(min_ns(next_timer_ns(worker), drop_ns), min_ns(worker->turn_ns, worker->give_up_ns));
    if (worker->now_ns < hold_until_ns(worker))
        chore_ns = min_ns(chore_ns, hold_until_ns(worker));
    if (worker->now_ns < worker->send_end_ns)
        chore_ns = min_ns(chore_ns, worker->send_end_ns);
    return min_ns(chore_ns, worker->now_ns + PAUSE_NS) - worker->now_ns;
}

static void note_delay(Worker *worker, int64_t delay_ns)
{
    if (delay_ns < PAUSE_NS)
        return;
    /* Sockets get a moment to catch up, or our own pause would read as the server's timeouts. */
    worker->expire_from_ns = worker->now_ns + PAUSE_NS;
    if (worker->now_ns >= 0) {
        Evidence *evidence = &worker->ledger.evidence;
        evidence->longest_pause_us =
            fmax(evidence->longest_pause_us, (double)ledger_to_us(delay_ns));
    }
}

static void note_busy(Worker *worker, int64_t from_ns)
{
    int64_t busy_ns = min_ns(worker->now_ns, worker->ledger.end_ns) - max_ns(from_ns, 0);
    if (busy_ns > 0) {
        worker->busy_ns += busy_ns;
        worker->ledger.page->busy_ns += busy_ns;
    }
}

/* What one round of the loop leaves for the next. */
typedef struct {
    bool worked;
    int64_t polled_ns;
    int64_t drop_ns;
} Round;

static Round run_round(Worker *worker, Round previous)
{
    int64_t start_ns = worker->now_ns, chore_ns = until_chore_ns(worker, previous.drop_ns);
    int64_t due_ns = worker->pool.free_count ? dispatch_next_due_ns(worker) : NEVER_NS;
    int64_t until_due_ns = min_ns(due_ns, start_ns + 2 * PAUSE_NS) - start_ns;
    /* After work, look without sleeping: so a sleep is idle time, and its timer is seldom set in
     * vain. */
    int64_t sleep_ns =
        previous.worked ? 0 : waiter_sleep_ns(&worker->waiter, until_due_ns, chore_ns);
    const Ledger *ledger = &worker->ledger;
    if (sleep_ns)
        waiter_nap(&worker->waiter, ledger->last_service_ns,
                   (int64_t)ledger->service.min_us * NS_PER_US, sleep_ns);
    int count = wait_for_events(worker, sleep_ns);

    Round round = {.polled_ns = worker->now_ns, .drop_ns = NEVER_NS};
    int64_t awake_ns = min_ns(worker->now_ns, start_ns + sleep_ns);
    worker->looked_ns = sleep_ns ? awake_ns : previous.polled_ns;
    /* The process was stopped, for all we know since the sleep began. */
    if (worker->poller.was_interrupted)
        worker->looked_ns = start_ns;
    if (sleep_ns && sleep_ns < chore_ns && !count && worker->now_ns > awake_ns)
        waiter_learn(&worker->waiter, worker->now_ns - awake_ns);
    heed_stops(worker);
    if (worker->now_ns >= worker->turn_ns)
        turn_page(worker);

    handle_events(worker, count);
    round.worked = dispatch_due(worker, WRITES_IN_A_ROW) || count;
    round.drop_ns = dispatch_drop_hopeless(worker);
    if (worker->now_ns >= worker->send_end_ns)
        dispatch_abandon(worker);
    if (round.worked)
        worker_read_clock(worker);
    note_delay(worker, worker->now_ns - awake_ns);
    run_timers(worker);
    if (round.worked)
        note_busy(worker, sleep_ns ? round.polled_ns : start_ns);
    return round;
}

static void close_books(Worker *worker)
{
    dispatch_abandon(worker);
    for (Flight *flight; (flight = flight_first(worker));) {
        if (flight->connection)
            connection_abandon(worker, flight->connection);
        else
            flight_finish(worker, flight, ending_failed(CAUSE_INTERRUPTED, ERROR_READ),
                          worker->now_ns);
    }
    Evidence *evidence = &worker->ledger.evidence;
    double window_ns = (double)max_ns(1, worker_end_ns(worker));
    evidence->busiest_thread_share = fmin(1, (double)worker->busy_ns / window_ns);
    evidence->script_share = fmin(1, (double)feed_script_ns(worker->feed) /
                                         (window_ns + (double)worker->plan->warmup_ns));
    evidence->unread_share =
        (double)worker->unread_ns / window_ns / worker->pool.count / worker->context.depth;
    evidence->outage_share = fmin(1, (double)worker->pool.outages_ns / window_ns);
    if (worker->pool.least_capacity)
        evidence->depth_withheld = worker->context.depth - worker->pool.least_capacity;
    evidence->stray_messages = (double)worker->context.stray_messages;
}

void *worker_main(void *argument)
{
    Worker *worker = argument;
    waiter_prepare_thread(!worker->plan->closed);
    if (get_ready(worker)) {
        worker->origin_ns = worker->run->origin_ns;
        worker->begun = true;
        pool_shift(&worker->pool, worker->origin_ns);
        Round round = {.worked = true, .polled_ns = worker_read_clock(worker), .drop_ns = NEVER_NS};
        do
            round = run_round(worker, round);
        while (!is_done(worker));
        close_books(worker);
    }
    /* The connections stay open, so that closing them is no part of the server's cost. */
    ledger_close(&worker->ledger);
    sem_post(worker->run->news);
    return NULL;
}

uint64_t worker_scheduled(const Worker *worker)
{
    if (worker->plan->closed)
        return worker->lane.taken;
    Lane lane;
    lane_init(&lane, &worker->run->schedule, worker->index, worker->lane.threads,
              worker->lane.connections);
    uint64_t warmup = lane_count_before(&lane, 0, UINT64_MAX);
    /* A request may have gone out between a stop and the thread's hearing of it. */
    uint64_t all =
        max_u64(lane_count_before(&lane, worker->due_end_ns, UINT64_MAX), worker->lane.taken);
    return max_u64(all, warmup) - warmup;
}

int64_t worker_end_ns(const Worker *worker)
{
    if (worker->lane.next_due_ns != NEVER_NS)
        return worker->ledger.end_ns;
    return min_ns(worker->ledger.end_ns,
                  max_ns(hold_until_ns(worker), worker->ledger.last_finish_ns + 1));
}
