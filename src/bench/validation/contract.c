#include "bench/validation/contract.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/memory.h"
#include "base/random.h"
#include "request/fields.h"
#include "request/shown.h"

enum { KB = 1024, MAX_ADDEND = 100000, SHOWN_BYTES = 40 };

static const Trial ECHO_TRIALS[] = {
    {"1 B", 3, .body_bytes = 1},
    {"1 KB", 3, .body_bytes = KB},
    {"10 KB", 3, .body_bytes = 10 * KB},
    {"100 KB", 3, .body_bytes = 100 * KB},
    {"chunked 10 KB", 2, 10 * KB, .chunked = true},
    {"chunked 100 KB", 2, 100 * KB, .chunked = true},
    {"empty body", 1, .body_bytes = 0},
    {"several on one connection", 8, 10 * KB, .one_connection = true},
    {"split request", 1, 10 * KB, .split = true},
    {"ALPN", .requests = 0},
};

static const Trial BASELINE_TRIALS[] = {
    {"GET", .requests = 3},
    {"POST", 3, .post = true},
    {"chunked POST", 3, .post = true, .chunked = true},
    {"text/plain", 1, .plain_text = true},
    {"lower-case header names", 1, .post = true, .lower_case = true},
    {"several on one connection", 8, .one_connection = true},
    {"split GET", 1, .split = true},
    {"split POST", 1, .post = true, .split = true},
};

static const Contract CONTRACTS[] = {
    {"echo", true, ECHO_TRIALS, COUNT_OF(ECHO_TRIALS)},
    {"baseline", false, BASELINE_TRIALS, COUNT_OF(BASELINE_TRIALS)},
};

const Contract *contract_find(const char *name, Error *error)
{
    for (size_t i = 0; i < COUNT_OF(CONTRACTS); i++)
        if (span_equal_nocase(span_of(name), span_of(CONTRACTS[i].name)))
            return &CONTRACTS[i];
    error_format(error, "there is no contract '%s': choose echo or baseline", name);
    return NULL;
}

/* Asking */

static uint64_t draw(Examiner *examiner, uint64_t bound)
{
    return random_below(random_next(&examiner->random), bound);
}

/* The first byte counts up and is never 0, so that luck cannot pass a cache or a row of zeros. */
static void make_echo_body(Examiner *examiner, size_t length, Buffer *body)
{
    char *bytes = buffer_reserve(body, length);
    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)(i ? random_next(&examiner->random) : 1 + examiner->asked % 255);
    body->length = length;
}

static void append_field(Buffer *out, const Trial *trial, Span name, Span value)
{
    size_t start = out->length;
    fields_add(out, name, value);
    for (size_t i = 0; trial->lower_case && i < name.length; i++)
        out->data[start + i] = (char)tolower((unsigned char)out->data[start + i]);
}

/* The user's fields, then ours where the user gave none. Only we frame the body. */
static void append_fields(Buffer *out, const Examiner *examiner, const Trial *trial,
                          const Buffer *body)
{
    Span given = examiner->spec->fields, rest = given;
    for (Field field; fields_next(&rest, &field);)
        if (!field_is(field, "Content-Length") && !field_is(field, "Transfer-Encoding"))
            append_field(out, trial, field.name, field.value);
    if (!fields_find(given, "Host").data)
        append_field(out, trial, SPAN("Host"), span_of(examiner->spec->url->authority));
    if (body && !fields_find(given, "Content-Type").data)
        append_field(out, trial, SPAN("Content-Type"),
                     examiner->contract->echoes ? SPAN("application/octet-stream")
                                                : SPAN("text/plain"));
    if (body && trial->chunked) {
        append_field(out, trial, SPAN("Transfer-Encoding"), SPAN("chunked"));
    } else if (body) {
        char length[24];
        snprintf(length, sizeof length, "%zu", body->length);
        append_field(out, trial, SPAN("Content-Length"), span_of(length));
    }
    buffer_append(out, SPAN("\r\n"));
}

/* Of uneven sizes, and at least two unless the body is one byte. */
static void append_chunks(Buffer *out, Examiner *examiner, Span body)
{
    for (size_t most = (body.length + 1) / 2; body.length;) {
        Span chunk = span_take(&body, 1 + draw(examiner, most));
        buffer_printf(out, "%zx\r\n", chunk.length);
        buffer_append(out, chunk);
        buffer_append(out, SPAN("\r\n"));
    }
    buffer_append(out, SPAN("0\r\n\r\n"));
}

/* Where servers that expect a request in one read go wrong. */
static void cut(ProbeRequest *request, size_t line_bytes, size_t head_bytes)
{
    size_t all_bytes = request->bytes.length;
    size_t cuts[] = {line_bytes / 2, line_bytes + 2, head_bytes - 3,
                     head_bytes - 1, head_bytes,     (head_bytes + all_bytes + 1) / 2};
    for (size_t i = 0; i < COUNT_OF(cuts) && cuts[i] < all_bytes; i++)
        request->cuts[request->cut_count++] = cuts[i];
}

Question question_make(Examiner *examiner, const Trial *trial)
{
    Question question = {0};
    Buffer *out = &question.request.bytes, addend = {0}, *body = NULL;
    Span target = span_of(examiner->spec->url->target), path = span_cut(&target, '?');
    if (examiner->contract->echoes) {
        make_echo_body(examiner, trial->body_bytes, body = &question.answer);
        buffer_printf(out, "POST %.*s HTTP/1.1\r\n", SPAN_ARGS(path));
    } else {
        uint64_t a = 1 + draw(examiner, MAX_ADDEND), b = 1 + draw(examiner, MAX_ADDEND);
        uint64_t c = trial->post ? 10 + draw(examiner, MAX_ADDEND) : 0;
        if (trial->post)
            buffer_printf(body = &addend, "%" PRIu64, c);
        buffer_printf(&question.answer, "%" PRIu64, a + b + c);
        buffer_printf(out, "%s %.*s?a=%" PRIu64 "&b=%" PRIu64 " HTTP/1.1\r\n",
                      trial->post ? "POST" : "GET", SPAN_ARGS(path), a, b);
    }
    size_t line_bytes = out->length;
    append_fields(out, examiner, trial, body);
    size_t head_bytes = out->length;
    if (body && trial->chunked)
        append_chunks(out, examiner, buffer_span(body));
    else if (body)
        buffer_append(out, buffer_span(body));
    if (trial->split)
        cut(&question.request, line_bytes, head_bytes);
    buffer_free(&addend);
    examiner->asked++;
    return question;
}

void question_free(Question *question)
{
    buffer_free(&question->request.bytes);
    buffer_free(&question->answer);
}

/* Judging */

Error question_expects(const Examiner *examiner, const Trial *trial, const Question *question)
{
    Error words;
    size_t length = question->answer.length;
    if (trial->plain_text)
        error_format(&words, "200 and text/plain");
    else if (!examiner->contract->echoes)
        error_format(&words, "200 and \"%.*s\"", SPAN_ARGS(buffer_span(&question->answer)));
    else if (!length)
        error_format(&words, "200 and an empty body");
    else if (length == 1)
        error_format(&words, "200 and the byte sent");
    else
        error_format(&words, "200 and the %s bytes sent", units_count((double)length).text);
    return words;
}

static bool judge_echo(Span sent, Span body, Error *came)
{
    size_t same = 0;
    while (same < sent.length && same < body.length && sent.data[same] == body.data[same])
        same++;
    if (same < sent.length && same < body.length)
        return error_set(came, "a body of length %s with 0x%02x for 0x%02x at offset %zu",
                         units_count((double)body.length).text, (uint8_t)body.data[same],
                         (uint8_t)sent.data[same], same);
    if (sent.length != body.length)
        return error_set(came, "a body of length %s", units_count((double)body.length).text);
    return true;
}

static Error quote(Span body)
{
    Error words;
    Buffer masked = {0}; /* before the cut, which would leave a part of a key unrecognised */
    shown_text(&masked, body, (Masking){0});
    Span rest = buffer_span(&masked), shown = span_take(&rest, SHOWN_BYTES);
    error_format(&words, "\"%.*s\"%s", SPAN_ARGS(shown), rest.length ? " and more" : "");
    buffer_free(&masked);
    return words;
}

static bool judge_sum(Span sum, Span body, Error *came)
{
    return span_equal(sum, span_trim(body)) || error_set(came, "%s", quote(body).text);
}

static bool is_plain_text(Span type)
{
    return span_equal_nocase(span_trim(span_cut(&type, ';')), SPAN("text/plain"));
}

static bool judge_type(Span type, Error *came)
{
    if (is_plain_text(type))
        return true;
    Span shown = span_take(&type, SHOWN_BYTES);
    return shown.length ? error_set(came, "%.*s", SPAN_ARGS(shown))
                        : error_set(came, "no Content-Type");
}

bool question_judge(const Examiner *examiner, const Trial *trial, const Question *question,
                    const ProbeResponse *response, Error *came)
{
    Span answer = buffer_span(&question->answer), body = buffer_span(&response->body);
    Span type = buffer_span(&response->content_type), reason = span_trim(body);
    if (response->status != 200)
        return reason.length && is_plain_text(type) && !response->encoded
                   ? error_set(came, "status %u and %s", response->status, quote(reason).text)
                   : error_set(came, "status %u", response->status);
    if (response->encoded)
        return error_set(came, "a compressed body");
    if (trial->plain_text)
        return judge_type(type, came);
    return examiner->contract->echoes ? judge_echo(answer, body, came)
                                      : judge_sum(answer, body, came);
}
