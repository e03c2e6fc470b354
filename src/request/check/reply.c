/* Judging responses. */
#include <stdlib.h>

#include "base/memory.h"
#include "request/state.h"

/* response() takes a body whole, so an endless one must not be gathered for it. */
enum { CAPTURE_MAX_BYTES = 64 << 20, CAPTURE_KEPT_BYTES = 1 << 20 };

typedef struct ReplyCapture {
    Buffer fields, body;
} ReplyCapture;

static ReplyCapture *capture_of(Reply *reply)
{
    if (!reply->capture)
        reply->capture = memory_new(1, sizeof *reply->capture);
    return reply->capture;
}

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
    if (reply->capture)
        reply->capture->fields.length = reply->capture->body.length = 0;
}

void reply_field(Feed *feed, Reply *reply, Span name, Span value)
{
    if (feed->calls_response)
        script_keep_field(&capture_of(reply)->fields, name, value);
    if (feed->transcript)
        transcript_add_field(feed->transcript, name, value);
}

void reply_wire(Feed *feed, Span bytes)
{
    (void)feed, (void)bytes;
}

void reply_body(Feed *feed, Reply *reply, const Request *request, Span bytes)
{
    expect_take(body_expectation(feed, request), reply, request->body, bytes);
    reply->body_bytes += bytes.length;
    if (feed->calls_response && reply->body_bytes <= CAPTURE_MAX_BYTES)
        buffer_append(&capture_of(reply)->body, bytes);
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

static void call_response(Feed *feed, Reply *reply, unsigned status)
{
    ReplyCapture *capture = capture_of(reply);
    feed->has_failed = reply->body_bytes > CAPTURE_MAX_BYTES;
    if (feed->has_failed)
        error_format(&feed->failure, "%s: a body is larger than the limit of 64 MiB for response()",
                     feed->source->catalog.spec->script_file);
    else
        feed->has_failed = !script_response(feed->script, status, buffer_span(&capture->fields),
                                            buffer_span(&capture->body), &feed->failure);
    if (capture->body.capacity > CAPTURE_KEPT_BYTES)
        buffer_free(&capture->body);
}

Cause reply_end(Feed *feed, Reply *reply, const Request *request, unsigned status, bool encoded)
{
    if (feed->transcript) {
        transcript_end(feed->transcript, buffer_span(&feed->transcript_body), status);
        feed->transcript = NULL;
    }
    if (feed->calls_response && !feed->has_failed)
        call_response(feed, reply, status);
    return judge(feed, reply, request, status, encoded);
}

void reply_free(Reply *reply)
{
    if (reply->capture) {
        buffer_free(&reply->capture->fields);
        buffer_free(&reply->capture->body);
        free(reply->capture);
    }
    *reply = (Reply){0};
}

const char *feed_reply_detail(const Feed *feed)
{
    return feed->mismatched ? feed->first_mismatch.text : NULL;
}
