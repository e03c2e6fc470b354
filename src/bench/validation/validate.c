#include "bench/validation/validate.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "bench/validation/contract.h"
#include "net/clock.h"

bool validate_knows_contract(const char *contract, Error *error)
{
    return contract_find(contract, error) != NULL;
}

/* Checks */

static bool reconnect(Probe *probe, Error *came)
{
    return probe_connect(probe, came) || error_set(came, "nothing: %s", came->text);
}

static bool check_alpn(Probe *probe, Error *detail)
{
    Error came = {"none"};
    bool passed = reconnect(probe, &came) && link_alpn_agreed(&probe->link);
    error_format(detail, "expected http/1.1, got %s", passed ? "that" : came.text);
    return passed;
}

static bool ask(Probe *probe, Examiner *examiner, const Trial *trial, bool is_first, Error *detail)
{
    Question question = question_make(examiner, trial);
    ProbeResponse response = {0};
    Error came = {"a closed connection"};
    bool reuses = trial->one_connection && !is_first;
    bool passed = (reuses ? probe_is_connected(probe) : reconnect(probe, &came)) &&
                  probe_exchange(probe, &question.request, &response, &came) &&
                  question_judge(examiner, trial, &question, &response, &came);
    error_format(detail, "expected %s, got %s", question_expects(examiner, trial, &question).text,
                 passed ? "that" : came.text);
    probe_response_free(&response);
    question_free(&question);
    return passed;
}

static bool check(Probe *probe, Examiner *examiner, const Trial *trial, Error *detail)
{
    probe_begin(probe);
    if (!trial->requests)
        return check_alpn(probe, detail);
    bool passed = true;
    unsigned asked = 0;
    while (passed && asked < trial->requests)
        passed = ask(probe, examiner, trial, asked++ == 0, detail);
    if (trial->requests > 1)
        error_format(detail, "%s (%s%u of %u)", detail->text, passed ? "" : "request ", asked,
                     trial->requests);
    return passed;
}

static void run_checks(Probe *probe, Examiner *examiner, Validation *validation)
{
    const Contract *contract = examiner->contract;
    *validation = (Validation){memory_new(contract->trial_count, sizeof(ValidationCheck)), 0, true};
    for (size_t i = 0; i < contract->trial_count && !validate_is_interrupted(probe->spec); i++) {
        const Trial *trial = &contract->trials[i];
        if (!trial->requests && !probe->spec->destination->tls)
            continue;
        /* Waiting out every check would tell no more about such a server. */
        bool is_silent = probe->timed_out && !probe->got_response;
        Error detail = {"not tried, since the server has answered nothing"};
        bool passed = !is_silent && check(probe, examiner, trial, &detail);
        validation->checks[validation->count++] = (ValidationCheck){
            span_copy(span_of(trial->name)), passed, text_printable(span_of(detail.text))};
        validation->passed &= passed;
    }
}

bool validate_run(const ValidationSpec *spec, Validation *validation, Error *error)
{
    *validation = (Validation){0};
    uint64_t seed = (uint64_t)clock_read_ns(CLOCK_REALTIME);
    Examiner examiner = {contract_find(spec->contract, error), spec, seed, (uint8_t)seed};
    if (!examiner.contract)
        return false;
    Probe probe;
    bool is_there = probe_open(&probe, spec, error) && probe_connect(&probe, error);
    if (is_there)
        run_checks(&probe, &examiner, validation);
    probe_close(&probe);
    if (!validate_is_interrupted(spec))
        return is_there;
    validate_free(validation);
    return error_set(error, "the validation was interrupted");
}

void validate_free(Validation *validation)
{
    for (size_t i = 0; i < validation->count; i++) {
        free(validation->checks[i].name);
        free(validation->checks[i].detail);
    }
    free(validation->checks);
    *validation = (Validation){0};
}

/* Views */

void validate_write_text(const Validation *validation, bool only_failures, Buffer *out)
{
    size_t failed = 0, width = 0;
    for (size_t i = 0; i < validation->count; i++) {
        width = max_u64(width, strlen(validation->checks[i].name));
        failed += !validation->checks[i].passed;
    }
    for (size_t i = 0; i < validation->count; i++) {
        const ValidationCheck *one = &validation->checks[i];
        if (!one->passed || !only_failures)
            buffer_printf(out, "%s  %-*s  %s\n", one->passed ? "pass" : "FAIL", (int)width,
                          one->name, one->detail);
    }
    if (failed)
        buffer_printf(out, "%zu of %zu checks failed.\n", failed, validation->count);
    else
        buffer_printf(out, "All %zu checks passed.\n", validation->count);
}

json_t *validate_to_json(const Validation *validation)
{
    json_t *checks = json_array();
    for (size_t i = 0; i < validation->count; i++) {
        const ValidationCheck *one = &validation->checks[i];
        json_array_append_new(checks, json_pack("{sssbss}", "name", one->name, "passed",
                                                one->passed, "detail", one->detail));
    }
    return memory_checked(json_pack("{sbso}", "passed", validation->passed, "checks", checks));
}

void validate_add_to_junit(const Validation *validation, Junit *junit)
{
    GateReport report = {.checks = memory_new(validation->count, sizeof(GateCheck))};
    for (const ValidationCheck *check = validation->checks; report.count < validation->count;
         check++)
        report.checks[report.count++] =
            (GateCheck){.name = check->name, .passed = check->passed, .detail = check->detail};
    junit_add(junit, "validation", &report, NULL);
    free(report.checks);
}
