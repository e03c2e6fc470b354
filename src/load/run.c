#include "load/run.h"

#include <signal.h>
#include <stdlib.h>

#include "analysis/verdict.h"
#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "load/engine.h"
#include "load/host.h"
#include "net/socket.h"

enum {
    /* Time for every thread to hear of the start before the first request is due. */
    LEAD_NS = 2 * NS_PER_MS,
    LEAD_PER_THREAD_NS = 50 * NS_PER_US,
    LEAD_PER_CONNECTION_NS = 50,
    DESCRIPTORS_PER_THREAD = 2,
    SPARE_DESCRIPTORS = 8, /* for outputs, and the files that tell the server's cost */
};

/* A signal handler can reach only what is global. */
static atomic_bool interrupt;
static sem_t news;

__attribute__((constructor)) static void prepare_news(void)
{
    sem_init(&news, 0, 0);
}

void run_interrupt(void)
{
    interrupt = true;
    sem_post(&news);
}

void run_stop(Run *run)
{
    int64_t none = 0;
    if (atomic_compare_exchange_strong(&run->stop_ns, &none, clock_now_ns()))
        sem_post(run->news);
}

static bool resolve(const Destination *destination, AddressList *addresses, Error *error)
{
    if (!destination->unix_socket)
        return address_resolve(destination->host, destination->port, addresses, error);
    addresses->count = 1;
    return address_of_unix_socket(destination->unix_socket, addresses->items, error);
}

/* Leaves only the addresses that every source address can reach. */
static bool match_sources(const Destination *destination, AddressList *addresses, Error *error)
{
    for (size_t n = 0; n < destination->source_count; n++) {
        const Address *source = &destination->sources[n];
        AddressList all = *addresses;
        addresses->count = 0;
        for (size_t i = 0; i < all.count; i++)
            if (all.items[i].any.sa_family == source->any.sa_family)
                addresses->items[addresses->count++] = all.items[i];
        if (!addresses->count)
            return error_set(error, "--bind has an %s address, which cannot reach %s",
                             source->any.sa_family == AF_INET ? "IPv4" : "IPv6",
                             address_text(all.items).text);
    }
    return true;
}

static LoadShape shape_of(const Plan *plan)
{
    return (LoadShape){.closed = plan->closed,
                       .rate_start = plan->closed ? 0 : plan->rate_start / plan->shard_count,
                       .rate_end = plan->closed ? 0 : plan->rate_end / plan->shard_count,
                       .connections =
                           dealt_share(plan->connections, plan->shard_index, plan->shard_count),
                       .threads = 1,
                       .depth = plan->depth};
}

static bool prepare_workers(Run *run, Worker *workers, Error *error)
{
    const Plan *plan = run->plan;
    uint64_t descriptors = run->shape.connections + DESCRIPTORS_PER_THREAD * run->shape.threads;
    if (!socket_reserve_descriptors(descriptors + SPARE_DESCRIPTORS, error))
        return false;
    for (uint32_t i = 0; i < run->shape.threads; i++)
        if (!(workers[i].feed = feed_new(plan->source, &run->addresses, error)))
            return false;
    /* Only now has a script shown how long its pipelines are. */
    uint64_t batch = source_traits(plan->source)->batch;
    if (batch > PLAN_MAX_DEPTH || batch * run->shape.connections > PLAN_MAX_IN_FLIGHT)
        return error_set(error,
                         "the script's pipeline of %s requests is too long: the limits are %d on a "
                         "connection and %s in all",
                         units_count((double)batch).text, PLAN_MAX_DEPTH,
                         units_count(PLAN_MAX_IN_FLIGHT).text);
    run->shape.depth = (uint32_t)max_u64(plan->depth, batch);
    for (uint32_t i = 0; i < run->shape.threads; i++)
        if (!worker_init(&workers[i], run, i, error))
            return false;
    return true;
}

/* Gives how many started. Signals are left to the calling thread, so that none delays a request. */
static uint32_t start_threads(Run *run, Worker *workers, Error *error)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    const int left_alone[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGWINCH, SIGTSTP, SIGCONT};
    for (size_t i = 0; i < COUNT_OF(left_alone); i++)
        sigaddset(&signals, left_alone[i]);
    pthread_attr_setsigmask_np(&attributes, &signals);
    if (run->plan->cpus)
        pthread_attr_setaffinity_np(&attributes, sizeof(cpu_set_t), run->plan->cpus);
    uint32_t started = 0;
    for (; started < run->shape.threads; started++) {
        int number =
            pthread_create(&workers[started].thread, &attributes, worker_main, &workers[started]);
        if (number) {
            error_format(error, "cannot start thread %u of %u: %s", started + 1, run->shape.threads,
                         strerror(number));
            break;
        }
    }
    pthread_attr_destroy(&attributes);
    return started;
}

/* Waits for the pools, then sets the one start. False if there is nothing to run on, or a stop came
 * first. */
static bool begin(Run *run, Worker *workers, Observers observers, Result *result)
{
    const Plan *plan = run->plan;
    do
        collector_wait(run, workers, run->ready_count < run->shape.threads ? NEVER_NS : 0);
    while (run->ready_count < run->shape.threads && !run->stop_ns);
    if (run->stop_ns)
        return false;
    for (size_t i = 0; i < run->shape.threads; i++)
        result->connections.established += workers[i].pool.established;
    if (!result->connections.established && !plan->connect_each)
        return false;

    int64_t unix_offset_ns = clock_unix_offset_ns();
    int64_t start_ns = clock_now_ns() + LEAD_NS + (int64_t)run->shape.threads * LEAD_PER_THREAD_NS +
                       (int64_t)run->shape.connections * LEAD_PER_CONNECTION_NS;
    if (plan->start_at_unix_ns) {
        int64_t asked_ns = plan->start_at_unix_ns - unix_offset_ns;
        result->start_late_ns = max_ns(0, start_ns - asked_ns);
        start_ns = max_ns(start_ns, asked_ns);
    }
    result->start_unix_ns = start_ns + plan->warmup_ns + unix_offset_ns;
    run->origin_ns = start_ns + plan->warmup_ns;
    for (size_t i = 0; i < run->shape.threads; i++)
        poller_wake(&workers[i].poller);

    AddressText address =
        address_text(&run->addresses.items[run->chosen_address < 0 ? 0 : run->chosen_address]);
    RunStart start = {.shape = run->shape,
                      .established = result->connections.established,
                      .address = address.text,
                      .window_start_ns = run->origin_ns,
                      .planned_ns = plan->closed ? plan->duration_ns : run->schedule.end_ns,
                      .planned_requests = plan->requests};
    for (size_t i = 0; i < observers.count; i++)
        if (observers.items[i].started)
            observers.items[i].started(observers.items[i].self, &start);
    return true;
}

/* Where the connections went, or every address that was tried in vain. */
static char *describe_address(const Run *run, const Worker *workers)
{
    const Address *scripted = feed_address(workers[0].feed);
    if (scripted || run->chosen_address >= 0)
        return text_printable(span_of(
            address_text(scripted ? scripted : &run->addresses.items[run->chosen_address]).text));
    Buffer text = {0};
    for (size_t i = 0; i < run->addresses.count; i++) {
        buffer_append(&text, i ? SPAN(" or ") : SPAN(""));
        text_append_printable(&text, span_of(address_text(&run->addresses.items[i]).text));
    }
    buffer_text(&text);
    return text.data;
}

static void report_connections(Worker *worker, Result *result)
{
    const Pool *pool = &worker->pool;
    ConnectionFacts *facts = &result->connections;
    facts->answered += pool->answered;
    facts->reconnects += pool->reconnects;
    if (pool->handshake_ns && !(facts->connect_us >= 0)) {
        facts->connect_us = (double)ledger_to_us(pool->connect_ns);
        if (worker->plan->destination.tls)
            facts->handshake_us = (double)ledger_to_us(pool->handshake_ns);
    }
    if (!result->tls.version[0])
        result->tls = *link_io_tls_facts(worker->context.io);
    for (size_t i = 0; i < CAUSE_COUNT; i++) {
        if (!result->cause_details[i]) {
            result->cause_details[i] = worker->cause_details[i];
            worker->cause_details[i] = NULL;
        }
    }
}

static void report_failed_connects(Result *result, Cause cause, uint64_t count)
{
    if (!cause)
        return;
    result->tally.causes[cause] += count;
    result->tally.counts.errors[ERROR_CONNECT] += count;
}

static void report_load(Run *run, const Worker *workers, Result *result)
{
    const SourceTraits *traits = source_traits(run->plan->source);
    result->entry_count = traits->entry_count;
    result->entries = memory_new(result->entry_count, sizeof(Entry));
    for (size_t i = 0; i < result->entry_count; i++)
        result->entries[i].name = span_copy(span_of(traits->entry_names[i]));

    KeepUp *keepup = memory_new(1, sizeof *keepup);
    keepup->end_ns = min_ns(run->schedule.end_ns, result->duration_ns);
    for (size_t i = 0; i < run->shape.threads; i++) {
        result->scheduled += worker_scheduled(&workers[i]);
        ledger_report(&workers[i].ledger, result);
        keepup_add(keepup, &workers[i].ledger.keepup);
    }
    if (!run->plan->closed)
        keepup_conclude(keepup, &run->schedule, result->duration_ns, &result->evidence);
    /* A ramp that was cut short offered only its first part. */
    if (keepup->end_ns < run->plan->duration_ns)
        run->shape.rate_end =
            run->shape.rate_start + (run->shape.rate_end - run->shape.rate_start) *
                                        (double)keepup->end_ns / (double)run->plan->duration_ns;
    run->shape.depth = (uint32_t)min_u64(run->shape.depth, workers[0].requests_per_connection);
    keepup_free(keepup);
    free(keepup);
}

static bool run_workers(Run *run, Worker *workers, Observers observers, Result *result,
                        Error *error)
{
    uint32_t started = start_threads(run, workers, error);
    bool began = started == run->shape.threads && begin(run, workers, observers, result);
    if (began) {
        collector_follow(run, workers, observers, result);
    } else {
        run_stop(run);
        collector_wait(run, workers, 0);
    }
    for (size_t i = 0; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    if (started < run->shape.threads)
        return false;

    for (size_t i = 0; i < run->shape.threads; i++) {
        if (feed_failure(workers[i].feed))
            return error_set(error, "%s", feed_failure(workers[i].feed));
        report_connections(&workers[i], result);
    }
    result->connections.address = describe_address(run, workers);
    if (began)
        report_load(run, workers, result);
    for (size_t i = 0; i < run->shape.threads && !result->scheduled && !run->any_came_up; i++)
        report_failed_connects(result, workers[i].pool.first_failure, workers[i].pool.failures);
    return true;
}

static bool run_resolved(Run *run, Observers observers, Result *result, Error *error)
{
    if (!match_sources(&run->plan->destination, &run->addresses, error))
        return false;
    Host host = host_inspect(run->plan, run->addresses.items);
    run->shape.threads = host_choose_threads(&host, run->plan, run->shape.connections);
    run->may_spin = host_allows_spinning(&host, run->shape.threads);
    run->server_is_local = host.server_is_local;
    size_t workers_bytes = run->shape.threads * sizeof(Worker);
    Worker *workers = memory_checked(aligned_alloc(_Alignof(Worker), workers_bytes));
    memset(workers, 0, workers_bytes);
    bool ran =
        prepare_workers(run, workers, error) && run_workers(run, workers, observers, result, error);
    for (size_t i = 0; i < run->shape.threads; i++)
        worker_free(&workers[i]);
    free(workers);
    return ran;
}

bool run_execute(const Plan *plan, const RunObserver *observers, size_t observer_count,
                 Result *result, Error *error)
{
    Run run = {.plan = plan,
               .schedule = schedule_make(plan),
               .shape = shape_of(plan),
               .news = &news,
               .interrupt = &interrupt,
               .chosen_address = -1};
    result->start_unix_ns = clock_read_ns(CLOCK_REALTIME);
    Error why;
    if (!resolve(&plan->destination, &run.addresses, &why)) {
        report_failed_connects(result, CAUSE_RESOLVE, 1);
        result->cause_details[CAUSE_RESOLVE] = text_printable(span_of(why.text));
    } else if (!run_resolved(&run, (Observers){observers, observer_count}, result, error)) {
        return false;
    }
    result->shape = run.shape;
    result->shard_index = plan->shard_index;
    result->shard_count = plan->shard_count;
    result->interrupted = run.interrupted;
    result->protocol = span_copy(span_of(plan->protocol->name));
    host_describe(&result->generator);
    verdict_judge(result);
    return true;
}
