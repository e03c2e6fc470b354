#include "cli/session_state.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/options/run_values.h"
#include "cli/run_plan.h"
#include "cli/script_output.h"
#include "cli/signals.h"
#include "report/live/live.h"
#include "report/style.h"
#include "result/settings.h"

static bool open_source(Session *session, Error *error)
{
    run_plan_source(session->options, &session->url, &session->plan);
    int diverted = script_output_divert(session->options);
    session->plan.source = source_open(&session->options->source, error);
    script_output_restore(diverted);
    if (!session->plan.source)
        return false;
    const SourceTraits *traits = source_traits(session->plan.source);
    return gates_check_entries(&session->gates, traits->entry_names, traits->entry_count, error);
}

static bool open_tls(Session *session, Error *error)
{
    if (!session->url.tls)
        return true;
    TlsClientSettings *settings = &session->options->tls;
    settings->host = session->url.host;
    settings->alpn = session->plan.protocol->alpn;
    session->plan.destination.tls = tls_client_new(settings, error);
    return session->plan.destination.tls != NULL;
}

static bool read_server_command(Invocation *invocation, Error *error)
{
    RunOptions *options = &invocation->run;
    if (options->server_command && (options->serve || options->server_pid))
        return error_set(error, "--%s cannot be used with a server's command after --",
                         options->serve ? "serve" : "server-pid");
    if (options->serve) {
        char **words = run_value_words(options->serve, error);
        if (!words)
            return error_set(error, "--serve: %s", error->text);
        options->server_command = invocation_keep(invocation, words);
    }
    return true;
}

static bool divide_cpus(Session *session, Error *error)
{
    const RunOptions *options = session->options;
    if (options->server_cpus && !options->server_command)
        return error_set(error, "--server-cpus needs a server that tactus starts (--serve)");
    if (!options->server_command && !options->cpus)
        return true;
    if (!server_divide_cpus(options->server_cpus, options->cpus, &session->server_cpus,
                            &session->generator_cpus, error))
        return false;
    session->plan.cpus = &session->generator_cpus;
    return true;
}

static bool open_named_meter(Session *session, Error *error)
{
    const RunOptions *options = session->options;
    if (options->server_cgroup)
        session->named_meter = meter_open_cgroup(options->server_cgroup, error);
    else if (options->server_pid)
        session->named_meter = meter_open_process((pid_t)options->server_pid, error);
    else
        return true;
    return session->named_meter != NULL;
}

static bool read_url(Session *session, const char *text, Error *error)
{
    if (text)
        return url_parse(text, &session->url, error);
    const SourceSpec *spec = &session->options->source;
    if (!spec->urls_file && !spec->mix_file && !spec->raw_files)
        return error_set(error, "a URL is needed, such as http://localhost:8080/; see --help");
    char *first = source_first_url(spec, error);
    bool valid = first && url_parse(first, &session->url, error);
    free(first);
    return valid;
}

/* Nothing here sends a byte or starts a process, so a failure is the input's. */
static bool read_inputs(Session *session, Invocation *invocation, const char *url, Error *error)
{
    Plan *plan = &session->plan;
    return invocation_check(invocation, true, error) && read_url(session, url, error) &&
           run_plan_load(invocation, &session->url, plan, error) &&
           run_plan_destination(invocation, &session->url, &plan->destination, error) &&
           run_plan_gates(session->options, &session->gates, error) &&
           read_server_command(invocation, error) && divide_cpus(session, error) &&
           open_source(session, error) && open_tls(session, error) &&
           (session->options->server_command || open_named_meter(session, error));
}

/* CPUs that the server shares are not set aside: stay on them, but do not spin there. */
static void give_up_shared_cpus(Session *session)
{
    cpu_set_t shared;
    CPU_AND(&shared, &session->server_cpus, &session->generator_cpus);
    if (CPU_COUNT(&shared) == 0)
        return;
    sched_setaffinity(0, sizeof session->generator_cpus, &session->generator_cpus);
    session->plan.cpus = NULL;
}

static bool start_server(Session *session, Error *error)
{
    ServerSpec spec = {.command = session->options->server_command,
                       .destination = &session->plan.destination,
                       .cpus = &session->server_cpus,
                       .start_timeout_ns = session->options->server_start_ns};
    session->server = server_start(&spec, error);
    if (!session->server)
        return false;
    give_up_shared_cpus(session);
    return open_named_meter(session, error); /* a container's cgroup appears with the container */
}

Session *session_open(Invocation *invocation, const char *url, ExitCode *failure)
{
    Session *session = memory_new(1, sizeof *session);
    session->options = &invocation->run;
    Error error;
    if (read_inputs(session, invocation, url, &error)) {
        signals_catch(); /* only now, so that Ctrl-C still ends a wait for standard input */
        if (!session->options->server_command || start_server(session, &error))
            return session;
        *failure = signals_exit_code() ? signals_exit_code() : EXIT_CANNOT_RUN;
    } else {
        *failure = EXIT_BAD_INPUT;
    }
    command_fail(*failure, &error);
    session_close(session);
    return NULL;
}

void session_close(Session *session)
{
    if (!session)
        return;
    meter_close(session->named_meter);
    server_stop(session->server);
    if (session->plan.destination.tls)
        tls_free(session->plan.destination.tls);
    if (session->plan.source)
        source_close(session->plan.source);
    gates_free(&session->gates);
    url_free(&session->url);
    free(session);
}

const Plan *session_plan(const Session *session)
{
    return &session->plan;
}

const Url *session_url(const Session *session)
{
    return &session->url;
}

const Gates *session_gates(const Session *session)
{
    return &session->gates;
}

bool session_has_failed(const Session *session)
{
    return session->failed;
}

void session_show_server_output(Session *session)
{
    if (session->server)
        server_show_output(session->server);
}

static void fail(Session *session, const Error *error)
{
    text_complain("%s", error->text);
    session->failed = true;
}

static Meter *meter_of(Session *session)
{
    return session->named_meter || !session->server ? session->named_meter
                                                    : server_meter(session->server);
}

static LiveStyle choose_live_style(const RunOptions *options)
{
    if (options->quiet || options->debug)
        return LIVE_QUIET;
    /* The dashboard would paint over whatever else reaches the terminal. */
    bool others_print = options->source.script_file ||
                        (run_plan_streams_to_stdout(options) && isatty(STDOUT_FILENO));
    bool wanted = options->dashboard || !(options->plain || others_print);
    return wanted && style_is_terminal(STDERR_FILENO) ? LIVE_DASHBOARD : LIVE_LINES;
}

static bool run_observed(Session *session, const Plan *plan, const RunObserver *extra,
                         Result *result, Error *error)
{
    const RunOptions *options = session->options;
    Meter *meter = meter_of(session);
    char *title = memory_printf("%s %s", result->method, result->url);
    LiveSettings settings = {.style = choose_live_style(options),
                             .refresh_ns = options->refresh_ns,
                             .warmup_ns = plan->warmup_ns,
                             .title = title,
                             .timeseries_path = options->timeseries_path,
                             .timeseries_histogram = options->timeseries_histogram,
                             .server_cpu_usec = meter ? meter_cpu_usec : NULL,
                             .server = meter};
    Live *live = live_open(&settings, error);
    bool ran = false;
    if (live) {
        /* The meter goes first, so that its readings are nearest to the window's edges. */
        RunObserver observers[] = {meter ? meter_observer(meter) : (RunObserver){0},
                                   live_observer(live), extra ? *extra : (RunObserver){0}};
        int diverted = script_output_divert(options);
        ran = run_execute(plan, observers, COUNT_OF(observers), result, error);
        script_output_restore(diverted);
        Error late;
        if (!live_close(live, &late))
            fail(session, &late);
    }
    free(title);
    if (ran && meter)
        meter_report(meter, result);
    return ran;
}

void session_finish_source(Session *session, const Result *result)
{
    Error error;
    int diverted = script_output_divert(session->options);
    bool finished = source_finish(session->plan.source, result, &error);
    script_output_restore(diverted);
    if (!finished)
        fail(session, &error);
}

Result *session_execute(Session *session, const Plan *plan, const RunObserver *extra)
{
    Result *result = result_new();
    result->version = span_copy(SPAN(TACTUS_VERSION));
    result->url = span_copy(span_of(session->url.shown));
    result->method = text_printable(span_of(source_traits(plan->source)->method));
    Error error;
    if (!run_observed(session, plan, extra, result, &error)) {
        fail(session, &error);
        session_finish_source(session, NULL);
        result_free(result);
        return NULL;
    }
    result->config = run_config(session->options, plan);
    result->fingerprint = settings_fingerprint(result->config);
    if (session->server && !server_check(session->server, &error))
        fail(session, &error);
    return result;
}

Result *session_run(Session *session, const Plan *plan, const RunObserver *extra)
{
    Result *result = session_execute(session, plan, extra);
    if (result)
        session_finish_source(session, result);
    return result;
}
