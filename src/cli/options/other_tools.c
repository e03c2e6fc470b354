#include "cli/options/other_tools.h"

#include <unistd.h>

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
        {"buckets", "latency"},
        {"X", "method"},
        {"z", "duration"},
        {"qps", "rate"},
        {"rps", "rate"},
        {"concurrency", "connections"},
        {"h2", "http2"},
        {"V", "version"},
        {"resolve", "connect-to"},
        {"silent", "quiet"},
        {"verbose", "debug"},
        {"D", "duration"},
        {"i", "urls"},
        {"input-file", "urls"},
        {"clients", "connections"},
        {"max-concurrent-streams", "streams"},
        {"data", "body"},
        {"warm-up-time", "warmup"},
        {"tls13-ciphers", "ciphers"},
        {"h3", "http3"},
        {"N", "timeout"},
    };
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if (span_equal(name, span_of(NAMES[i].theirs)))
            return NAMES[i].ours;
    }
    return NULL;
}

const char *other_tools_hint(Span name)
{
    static const char PROTOCOLS[] = "tactus speaks HTTP/1.1, unless given --http2 or --http3";
    static const char WINDOWS[] = "tactus's windows are always too large to matter";
    static const struct {
        const char *theirs, *words;
    } HINTS[] = {
        {"alpn-list", PROTOCOLS},
        {"npn-list", PROTOCOLS},
        {"no-tls-proto", PROTOCOLS},
        {"h1", PROTOCOLS},
        {"w", WINDOWS},
        {"window-bits", WINDOWS},
        {"W", WINDOWS},
        {"connection-window-bits", WINDOWS},
        {"rps", "--rate is the total of all connections, not the rate of each"},
        {"base-uri", "give it as the URL, beside --urls"},
        {"rate-period", "--idle with --ramp-up opens connections over time"},
    };
    for (size_t i = 0; i < COUNT_OF(HINTS); i++) {
        if (span_equal(name, span_of(HINTS[i].theirs)))
            return HINTS[i].words;
    }
    return NULL;
}

void other_tools_explain_value(int letter, const char *text, Error *error)
{
    if (letter == 'R' && text[strspn(text, "0123456789.:-kKmM/shdin")])
        error_format(error, "%s; gcannon's request files are given with --raw", error->text);
    if (letter == 'd' && access(text, F_OK) == 0)
        error_format(error, "%s; h2load's -d FILE is -b @FILE", error->text);
    if (letter == 'p' && text[0] == 'h')
        error_format(error, "%s; h2load's -p h2c is --http2", error->text);
}

bool other_tools_check(const Invocation *invocation, Error *error)
{
    const RunOptions *run = &invocation->run;
    const GivenOption *streams = invocation_given(invocation, "streams");
    if (streams && streams->by_letter && run->streams > 1 && !run->http2 && !run->http3)
        return error_set(error,
                         "-s %s is --streams, which needs --http2; gcannon's expected status is "
                         "--expect-status %s",
                         streams->text, streams->text);

    const GivenOption *method = invocation_given(invocation, "method");
    if (method && method->by_letter && span_to_u64(span_of(method->text), &(uint64_t){0}))
        return error_set(error,
                         "-m is the method: h2load's -m %s is --streams %s, with --http2 or "
                         "--http3, or else --pipeline %s",
                         method->text, method->text, method->text);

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
