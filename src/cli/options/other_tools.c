#include "cli/options/other_tools.h"

static const Option ROWS[] = {
    {"batch_latency", 'B', OPTION_FLAG(RunOptions, ignored_flag), .hidden = true},
    {"cqe-latency", OPTION_FLAG(RunOptions, ignored_flag), .hidden = true},
    {"per-tpl-latency", OPTION_FLAG(RunOptions, ignored_flag), .hidden = true},
    {"recv-buf", .value = "SIZE", OPTION_TEXT(RunOptions, ignored), .hidden = true},
};
const OptionGroup OTHER_TOOLS_OPTIONS = {"", ROWS, COUNT_OF(ROWS), .of_run = true};

const char *other_tools_translate(Span name)
{
    static const struct {
        const char *theirs, *ours;
    } NAMES[] = {
        {"buckets", "latency"}, {"X", "method"},      {"z", "duration"},
        {"qps", "rate"},        {"rps", "rate"},      {"concurrency", "connections"},
        {"h2", "http2"},        {"V", "version"},     {"resolve", "connect-to"},
        {"silent", "quiet"},    {"verbose", "debug"},
    };
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if (span_equal(name, span_of(NAMES[i].theirs)))
            return NAMES[i].ours;
    }
    return NULL;
}

void other_tools_explain_rate(const char *text, Error *error)
{
    if (text[strspn(text, "0123456789.:-kKmM/shdin")])
        error_format(error, "%s; gcannon's request files are given with --raw", error->text);
}

bool other_tools_check(const Invocation *invocation, Error *error)
{
    const RunOptions *run = &invocation->run;
    const GivenOption *streams = invocation_given(invocation, "streams");
    if (streams && streams->by_letter && run->streams > 1 && !run->http2)
        return error_set(error,
                         "-s %s is --streams, which needs --http2; gcannon's expected status is "
                         "--expect-status %s",
                         streams->text, streams->text);

    /* A number is a fair body, so it takes a second sign: gcannon's -b only acts with its --tui. */
    const GivenOption *body = invocation_given(invocation, "body");
    uint64_t buckets = 0;
    if (body && body->by_letter && span_to_u64(span_of(body->text), &buckets) &&
        !run->source.method && (run->dashboard || run->source.raw_files))
        return error_set(error,
                         "-b is the request's body: say --body %s to send that, or -L (--latency) "
                         "for gcannon's histogram",
                         body->text);
    return true;
}
