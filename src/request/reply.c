/* Judging responses. */
#include "request/state.h"

static const Expectation *own_expectation(const Feed *feed, const Request *request)
{
    return &feed->source->catalog.patterns[request->tag].expectation;
}

static const Expectation *body_expectation(const Feed *feed, const Request *request)
{
    const Expectation *own = own_expectation(feed, request);
    return expect_checks_body(own) ? own : &feed->source->catalog.expectation;
}

void reply_begin(Reply *reply)
{
    *reply = (Reply){.capture = reply->capture};
}

void reply_field(Feed *feed, Reply *reply, Span name, Span value)
{
    (void)reply;
    if (feed->transcript)
        transcript_add_field(feed->transcript, name, value);
}

void reply_body(Feed *feed, Reply *reply, const Request *request, Span bytes)
{
    expect_take(body_expectation(feed, request), reply, request->body, bytes);
    reply->body_bytes += bytes.length;
    if (feed->transcript)
        transcript_add_body(feed->transcript, &feed->transcript_body, bytes);
}

static Cause judge(Feed *feed, const Reply *reply, const Request *request, unsigned status,
                   bool encoded)
{
    const Expectation *expectation = own_expectation(feed, request);
    if (!expectation->has_statuses)
        expectation = &feed->source->catalog.expectation;
    if (status && !expect_allows_status(expectation, status))
        return CAUSE_STATUS;
    expectation = body_expectation(feed, request);
    if (!expect_checks_body(expectation))
        return CAUSE_NONE;
    Error *why = feed->mismatched ? NULL : &feed->first_mismatch;
    if (!encoded && expect_was_met(expectation, reply, request->body, why))
        return CAUSE_NONE;
    if (encoded && why)
        error_format(why, "the body is compressed, so it cannot be checked; send "
                          "'Accept-Encoding: identity'");
    if (why && feed->source->traits.entry_count)
        error_format(why, "%s: %s", feed->source->traits.entry_names[request->entry], why->text);
    feed->mismatched = true;
    return CAUSE_MISMATCH;
}

Cause reply_end(Feed *feed, Reply *reply, const Request *request, unsigned status, bool encoded)
{
    if (feed->transcript) {
        transcript_end(feed->transcript, buffer_span(&feed->transcript_body), status);
        feed->transcript = NULL;
    }
    return judge(feed, reply, request, status, encoded);
}

void reply_free(Reply *reply)
{
    *reply = (Reply){0};
}

const char *feed_first_mismatch(const Feed *feed)
{
    return feed->mismatched ? feed->first_mismatch.text : NULL;
}
