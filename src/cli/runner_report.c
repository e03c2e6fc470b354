/* A runner's result, written out and turned into an exit code. */
#include <stdio.h>

#include "analysis/ramp.h"
#include "base/text.h"
#include "cli/run_plan.h"
#include "cli/runner_state.h"
#include "cli/signals.h"
#include "report/html/html.h"
#include "report/text/debug.h"
#include "report/text/hgrm.h"
#include "report/text/text.h"
#include "report/text/wrk.h"
#include "result/json/json.h"

void runner_mark_cut_short(Runner *runner)
{
    runner->is_cut_short = true;
}

Coverage runner_coverage(const Runner *runner)
{
    bool is_cut_short = runner->is_cut_short || runner->failed || signals_exit_code();
    return is_cut_short && runner->coverage == COVERAGE_WHOLE ? COVERAGE_PARTIAL : runner->coverage;
}

ExitCode runner_write(const Runner *runner, const char *path, Span content)
{
    return outputs_write(runner->invocation, path, content, runner_coverage(runner));
}

/* Frees the content. */
static ExitCode deliver(const Runner *runner, const char *path, Buffer *content)
{
    ExitCode code = runner_write(runner, path, buffer_span(content));
    buffer_free(content);
    return code;
}

ExitCode runner_write_extras(Runner *runner, const Result *result)
{
    const RunOptions *options = runner->options;
    Buffer content = {0};
    ExitCode table = EXIT_DONE, page = EXIT_DONE;
    if (options->hdr_path) {
        hgrm_append(&content, &result->tally.latency);
        table = deliver(runner, options->hdr_path, &content);
    }
    if (options->html_path) {
        HtmlSubject subject = {.result = result, .gates = gates_judge(&runner->gates, result)};
        html_report(&content, &subject, 1);
        gate_report_free(&subject.gates);
        page = deliver(runner, options->html_path, &content);
    }
    return table ? table : page;
}

ExitCode runner_exit_code(const Runner *runner, const Result *result)
{
    if (signals_exit_code())
        return signals_exit_code();
    if (runner->failed)
        return EXIT_CANNOT_RUN;
    GateReport gates = gates_judge(&runner->gates, result);
    ExitCode code = command_exit_code(result, &gates);
    gate_report_free(&gates);
    return !code && runner->options->debug && !debug_was_ok(result) ? EXIT_GATE_FAILED : code;
}

static void render(Buffer *out, const Runner *runner, const Result *result, const TextStyle *style)
{
    const RunOptions *options = runner->options;
    if (options->format == FORMAT_JSON)
        json_append_document(out, json_of_result(result, style->gates));
    else if (options->debug)
        debug_report(out, result, source_transcript(runner_plan(runner)->source), style->colour);
    else if (options->format == FORMAT_WRK)
        wrk_report(out, result, runner_plan(runner)->duration_ns, style);
    else
        text_report(out, result, style);
}

/* Under --format json, standard output is the result's. */
static void debug_to_stderr(const Runner *runner, const Result *result)
{
    Buffer exchange = {0};
    debug_report(&exchange, result, source_transcript(runner_plan(runner)->source), false);
    fputs(buffer_text(&exchange), stderr);
    buffer_free(&exchange);
}

/* Whoever does not see the text report must still learn that the run went wrong. */
static void tell_failures(const Result *result, const GateReport *gates)
{
    if (ramp_found_limit(result))
        text_complain("knee: %s", result->verdict.message);
    else if (!result->verdict.valid)
        text_complain("not valid: %s", result->verdict.message);
    command_tell_notes(&result->verdict);
    command_tell_failed_gates(gates);
}

static ExitCode write_report(const Runner *runner, const Result *result)
{
    const RunOptions *options = runner->options;
    bool to_stderr = !options->output && run_plan_streams_to_stdout(options);
    GateReport gates = gates_judge(&runner->gates, result);
    TextStyle style = {.colour = !to_stderr && command_wants_colour(options->output),
                       .spectrum = options->spectrum,
                       .uncorrected = options->uncorrected,
                       .gates = &gates};
    junit_add(runner->invocation->junit, NULL, &gates, result);
    Buffer report = {0};
    render(&report, runner, result, &style);
    ExitCode code = EXIT_DONE;
    if (to_stderr)
        fputs(buffer_text(&report), stderr);
    else
        code = runner_write(runner, options->output, buffer_span(&report));
    buffer_free(&report);
    if (options->format != FORMAT_TEXT || options->output)
        tell_failures(result, &gates);
    gate_report_free(&gates);
    return code;
}

static void write_everything(Runner *runner, const Result *result)
{
    if (runner->options->debug && runner->options->format == FORMAT_JSON)
        debug_to_stderr(runner, result);
    /* The files go first: standard output may be a pipe that is slow to take the report. */
    ExitCode extras = runner_write_extras(runner, result), report = write_report(runner, result);
    runner->failed |= extras != EXIT_DONE || report != EXIT_DONE;
}

ExitCode runner_run_and_report(Runner *runner)
{
    Result *result = runner_execute(runner, runner_plan(runner), NULL);
    if (!result)
        return signals_exit_code() ? signals_exit_code() : EXIT_CANNOT_RUN;
    write_everything(runner, result);
    runner_finish_source(runner, result);
    if (!counts_responses(&result->tally.counts) && !result->interrupted)
        runner_show_server_output(runner);
    ExitCode code = runner_exit_code(runner, result);
    result_free(result);
    return code;
}
