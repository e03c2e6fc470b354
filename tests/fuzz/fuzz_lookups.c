/* A check or a capture on the first line, and then text that is both the fields and the body. */
#include <stdlib.h>

#include "request/check/findings.h"

static Span no_cookie(__attribute__((unused)) void *context, __attribute__((unused)) Span name)
{
    return (Span){0};
}

static void keep(void *context, __attribute__((unused)) const Lookup *lookup, Span value)
{
    buffer_append(context, value);
}

static Cause judge(const Lookups *lookups, Span text, size_t piece_bytes, Buffer *captured)
{
    static FindingsScratch scratch;
    Findings findings = {0};
    FindingsInput input = {text, &scratch, &(Filling){0}, captured, no_cookie, keep};
    while (text.length)
        findings_take(&findings, lookups, span_take(&text, piece_bytes));
    Error why;
    Cause cause = findings_judge(&findings, lookups, &input, &why);
    findings_free(&findings);
    return cause;
}

/* How the body is cut must make no difference. */
static void exercise(Lookups *lookups, bool is_compiled, Span text)
{
    Buffer whole = {0}, cut = {0};
    if (is_compiled && (judge(lookups, text, SIZE_MAX, &whole) != judge(lookups, text, 3, &cut) ||
                        !span_equal(buffer_span(&whole), buffer_span(&cut))))
        abort();
    buffer_free(&whole);
    buffer_free(&cut);
    lookups_free(lookups);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Span text = {(const char *)data, size}, line = span_cut(&text, '\n');
    Lookups lookups = {0};
    Error error;
    exercise(&lookups, lookups_expect_json(&lookups, line, &(Scope){0}, &error), text);
    exercise(&lookups, lookups_expect_header(&lookups, line, &(Scope){0}, &error), text);
    exercise(&lookups, lookups_capture(&lookups, 0, SPAN("v"), line, &error), text);
    return 0;
}
