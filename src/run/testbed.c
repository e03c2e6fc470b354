#include "run/testbed.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "bench/cost/server.h"
#include "load/arrivals_replay.h"
#include "load/datagram_platform.h"
#include "load/packet_platform.h"
#include "result/settings.h"
#include "run/origins.h"
#include "run/reflector.h"

struct Testbed {
    TestbedSpec spec;
    Plan plan; /* owns its source */
    Origins origins;
    cpu_set_t generator_cpus, server_cpus;
    Server *server;
    Meter *meter;
};

static bool divide_cpus(Testbed *testbed, Error *error)
{
    const TestbedSpec *spec = &testbed->spec;
    if (!spec->server_command && !spec->generator_cpus)
        return true;
    if (!server_divide_cpus(spec->server_cpus, spec->generator_cpus, &testbed->server_cpus,
                            &testbed->generator_cpus, error))
        return false;
    cpu_set_t shared;
    CPU_AND(&shared, &testbed->server_cpus, &testbed->generator_cpus);
    testbed->plan.cpus = &testbed->generator_cpus;
    testbed->plan.cpus_are_shared = spec->server_command && CPU_COUNT(&shared) > 0;
    return true;
}

/* In a closed loop, where each user keeps one journey for the whole run. */
static bool count_users(Plan *plan, bool is_debug, Error *error)
{
    /* Unless their number is given, there are as many as there is room for. */
    if (!plan->users)
        plan->users = plan->own_connections ? plan->connections : plan->connections * plan->depth;
    if (is_debug) {
        plan->requests = max_u64(1, source_traits(plan->source)->journey_count);
        return true;
    }
    const char *left_out = source_journey_left_out(plan->source, plan->users / plan->shard_count);
    return !left_out || error_set(error,
                                  "with %u user%s, the weights leave the journey '%s' without "
                                  "one%s: give more --users, or a rate with -R",
                                  plan->users, plan->users == 1 ? "" : "s", left_out,
                                  plan->shard_count > 1 ? " in a shard" : "");
}

static bool open_source(Testbed *testbed, Error *error)
{
    Plan *plan = &testbed->plan;
    plan->source = source_open(testbed->spec.source, error);
    if (plan->source && source_traits(plan->source)->replay && !plan->closed)
        return replay_fit_plan(plan, error);
    if (!plan->source || !source_traits(plan->source)->has_users)
        return plan->source != NULL;
    if (plan->closed && !count_users(plan, testbed->spec.source->keep_transcript, error))
        return false;
    return !plan->idle ||
           error_set(error, "--idle cannot be used with requests for several servers");
}

static bool open_origins(Testbed *testbed, Error *error)
{
    Plan *plan = &testbed->plan;
    Origins *origins = &testbed->origins;
    if (!origins_open(origins, plan, &testbed->spec.tls, testbed->spec.proxy, error))
        return false;
    plan->destination = origins->items[0].destination;
    plan->protocol = origins->items[0].protocol;
    plan->other_origins = origins->items + 1;
    return true;
}

static bool open_meter(Testbed *testbed, Error *error)
{
    const TestbedSpec *spec = &testbed->spec;
    if (spec->server_cgroup)
        testbed->meter = meter_open_cgroup(spec->server_cgroup, error);
    else if (spec->server_pid)
        testbed->meter = meter_open_process(spec->server_pid, error);
    else if (testbed->server)
        testbed->meter = server_open_meter(testbed->server, error);
    else
        return true;
    return testbed->meter != NULL;
}

Testbed *testbed_open(const TestbedSpec *spec, Error *error)
{
    assert(!spec->load.source && !spec->load.destination.tls && !spec->load.cpus);
    Destination first_hop = spec->load.destination;
    if (spec->proxy) {
        first_hop.host = spec->proxy->host;
        first_hop.port = spec->proxy->port;
    }
    if (first_hop.engine == ENGINE_XDP && !packet_platform_check(&first_hop, error))
        return NULL;
    Testbed *testbed = memory_new(1, sizeof *testbed);
    *testbed = (Testbed){.spec = *spec, .plan = spec->load};
    /* A started server's meter waits for it, since a container's cgroup appears with it. */
    if (divide_cpus(testbed, error) && open_source(testbed, error) &&
        open_origins(testbed, error) && (spec->server_command || open_meter(testbed, error)))
        return testbed;
    testbed_close(testbed, error);
    return NULL;
}

bool testbed_start(Testbed *testbed, Error *error)
{
    assert(!testbed->server);
    if (!testbed->spec.server_command)
        return true;
    ServerSpec spec = {.command = testbed->spec.server_command,
                       .destination = &testbed->plan.destination,
                       .speaks_quic = testbed->plan.protocol == &HTTP3_CLIENT,
                       .cpus = &testbed->server_cpus,
                       .start_timeout_ns = testbed->spec.server_start_ns};
    testbed->server = server_new(&spec);
    return server_start(testbed->server, error) && open_meter(testbed, error);
}

static bool refuse_to_ask(void *self, const Request *request, ReflectionAnswer *answer,
                          Error *error)
{
    (void)self, (void)request, (void)answer, (void)error;
    return false;
}

ReflectionResult testbed_reflect(Testbed *testbed, bool (*interrupted)(void), Error *error)
{
    if (testbed->plan.protocol == &HTTP3_CLIENT) { /* reflection is asked over TCP */
        if (source_reflect(testbed->plan.source, refuse_to_ask, NULL, error) == REFLECTION_DONE)
            return REFLECTION_DONE;
        error_format(error, "gRPC with --http3 needs --proto or --protoset");
        return REFLECTION_BAD_INPUT;
    }
    Reflector reflector = {testbed->origins.items, testbed->plan.timeout_ns, interrupted};
    return source_reflect(testbed->plan.source, reflector_send, &reflector, error);
}

bool testbed_close(Testbed *testbed, Error *error)
{
    meter_close(testbed->meter);
    bool stopped = !testbed->server || server_stop(testbed->server, error);
    origins_close(&testbed->origins);
    if (testbed->plan.source)
        source_close(testbed->plan.source);
    free(testbed);
    return stopped;
}

const Plan *testbed_plan(const Testbed *testbed)
{
    return &testbed->plan;
}

static bool execute_metered(Meter *meter, const Plan *plan, const RunObserver *observers,
                            size_t observer_count, Result *result, Error *error)
{
    RunObserver *all = memory_new(observer_count + 1, sizeof *all);
    /* The meter goes first, so that its readings are nearest to the window's edges. */
    if (meter)
        all[0] = meter_observer(meter);
    for (size_t i = 0; i < observer_count; i++)
        all[i + 1] = observers[i];
    const Destination *destination = &plan->destination;
    Platform *packets = destination->engine == ENGINE_XDP ? packet_platform_new(destination) : NULL;
    Platform sockets = plan->protocol == &HTTP3_CLIENT ? datagram_platform() : SYSTEM_PLATFORM;
    bool ran =
        run_execute(packets ? packets : &sockets, plan, all, observer_count + 1, result, error);
    packet_platform_free(packets);
    free(all);
    if (ran && meter)
        meter_report(meter, result);
    return ran;
}

Result *testbed_run(Testbed *testbed, const Plan *plan, const RunObserver *observers,
                    size_t observer_count, Error *error)
{
    assert(plan->source == testbed->plan.source);
    Result *result = result_new();
    result->version = span_copy(SPAN(TACTUS_VERSION));
    result->url = span_copy(span_of(testbed->spec.source->url->shown));
    if (!execute_metered(testbed->meter, plan, observers, observer_count, result, error)) {
        source_finish(plan->source, NULL, &(Error){0});
        result_free(result);
        return NULL;
    }
    /* These are read after the run, because a script may choose what is sent as it starts. */
    result->method = text_printable(span_of(source_traits(plan->source)->method));
    result->config = testbed->spec.describe(testbed->spec.self, plan);
    result->fingerprint = settings_fingerprint(result->config);
    return result;
}

bool testbed_validate(Testbed *testbed, const char *contract, int64_t timeout_ns,
                      bool (*interrupted)(void), Validation *validation, Error *error)
{
    Destination destination = testbed->plan.destination;
    if (destination.proxy)
        return error_set(error, "a server cannot be validated through --proxy: add --no-validate");
    if (!origins_open_tls(testbed->spec.source->url, testbed->spec.tls, "http/1.1", &destination,
                          error))
        return false;
    ValidationSpec spec = {.contract = contract,
                           .url = testbed->spec.source->url,
                           .destination = &destination,
                           .fields = source_traits(testbed->plan.source)->fields,
                           .timeout_ns = timeout_ns,
                           .interrupted = interrupted};
    bool ran = validate_run(&spec, validation, error);
    if (destination.tls)
        tls_free(destination.tls);
    return ran;
}

bool testbed_check_server(const Testbed *testbed, Error *error)
{
    return !testbed->server || server_check(testbed->server, error);
}

void testbed_server_output(const Testbed *testbed, Buffer *out)
{
    if (testbed->server)
        server_last_output(testbed->server, out);
}
