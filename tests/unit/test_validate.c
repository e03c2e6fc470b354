#include "unit.h"

#include "bench/validation/contract.h"

static const Url URL = {.authority = "h", .target = "/path?x=1"};

/* The request must be whole and well formed, whatever framing the user's fields claim. */
static void check_request(const Trial *trial, const Question *question, bool echoes)
{
    Http1Scanner scanner = {.scans_requests = true};
    Span input = buffer_span(&question->request.bytes);
    Buffer body = {0};
    Http1Event event;
    for (Http1Kind kind; (kind = http1_scan(&scanner, &input, &event)) != HTTP1_END;) {
        assert_true(kind == HTTP1_HEAD_END || kind == HTTP1_BODY);
        if (kind == HTTP1_BODY)
            buffer_append(&body, event.value);
    }
    assert_int_equal(input.length, 0);
    assert_int_equal(scanner.head.chunked, trial->chunked);
    if (echoes)
        assert_true(span_equal(buffer_span(&body), buffer_span(&question->answer)));
    else
        assert_int_equal(body.length > 0, trial->post);
    buffer_free(&body);
}

static void check_cuts(const Trial *trial, const ProbeRequest *request)
{
    assert_true(trial->split ? request->cut_count >= 4 : request->cut_count == 0);
    for (size_t i = 0, last = 0; i < request->cut_count; last = request->cuts[i++])
        assert_in_range(request->cuts[i], last + 1, request->bytes.length - 1);
}

static void check_contract(const char *name)
{
    Error error;
    ValidationSpec spec = {.url = &URL, .fields = SPAN("Content-Length: 7\r\nA: b\r\n")};
    Examiner examiner = {.contract = contract_find(name, &error), .spec = &spec, .random = 1};
    for (size_t i = 0; i < 20 * examiner.contract->trial_count; i++) {
        const Trial *trial = &examiner.contract->trials[i % examiner.contract->trial_count];
        Question question = question_make(&examiner, trial);
        check_request(trial, &question, examiner.contract->echoes);
        check_cuts(trial, &question.request);
        question_free(&question);
    }
}

TEST(every_question_is_a_sound_request)
{
    check_contract("echo");
    check_contract("baseline");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_question_is_a_sound_request)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
