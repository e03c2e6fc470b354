/* Judging responses. */
#include <stdlib.h>
#include <uriparser/Uri.h>

#include "base/memory.h"
#include "request/state.h"

/* response() takes a body whole, so an endless one must not be gathered for it. */
enum { CAPTURE_MAX_BYTES = 64 << 20, CAPTURE_KEPT_BYTES = 1 << 20 };

enum { QUOTE_MAX_BYTES = 160 };

typedef struct ReplyCapture {
    Buffer fields, body;           /* for response() */
    Buffer location, grpc_message; /* until the feed has explained one such reply */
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
    *reply = (Reply){.capture = reply->capture, .user = reply->user, .redirects = reply->redirects};
    ReplyCapture *capture = reply->capture;
    if (capture) {
        capture->fields.length = capture->body.length = 0;
        capture->location.length = capture->grpc_message.length = 0;
    }
}

static void keep(Buffer *kept, Span value)
{
    kept->length = 0;
    buffer_append(kept, value);
}

void reply_field(Feed *feed, Reply *reply, Span name, Span value)
{
    grpc_take_field(&reply->grpc, name, value);
    if (!feed->has_explained_redirect && span_equal_nocase(name, SPAN("Location")))
        keep(&capture_of(reply)->location, value);
    if (!feed->has_explained_grpc && span_equal_nocase(name, SPAN("grpc-message")))
        keep(&capture_of(reply)->grpc_message, value);
    if (feed->calls_response)
        script_keep_field(&capture_of(reply)->fields, name, value);
    if (feed->transcript)
        transcript_add_field(feed->transcript, name, value);
}

void reply_wire(Feed *feed, Span bytes)
{
    if (feed->transcript)
        transcript_add_wire(feed->transcript, bytes);
}

void reply_body(Feed *feed, Reply *reply, const Request *request, Span bytes)
{
    expect_take(body_expectation(feed, request), reply, request->body, bytes);
    reply->body_bytes += bytes.length;
    if (feed->calls_response && reply->body_bytes <= CAPTURE_MAX_BYTES)
        buffer_append(&capture_of(reply)->body, bytes);
    if (feed->transcript)
        transcript_add_body(feed->transcript, bytes);
}

/* Appends the server's own words to the detail, masked and then cut. */
static void quote(Feed *feed, const Request *request, void (*show)(Buffer *, Span, Masking),
                  Span words)
{
    Secrets secrets = catalog_secrets(&feed->source->catalog, request);
    Buffer shown = {0};
    show(&shown, words, (Masking){.secrets = secrets});
    Span rest = buffer_span(&shown), kept = span_take(&rest, QUOTE_MAX_BYTES);
    error_format(&feed->detail, "%s%.*s%s", feed->detail.text, SPAN_ARGS(kept),
                 rest.length ? "..." : "");
    buffer_free(&shown);
    secrets_free(&secrets);
}

static void explain_redirect(Feed *feed, Reply *reply, const Request *request, unsigned status)
{
    Span location = buffer_span(&capture_of(reply)->location);
    error_format(&feed->detail, location.length ? "a %u redirect to " : "a %u with no Location",
                 status);
    quote(feed, request, shown_url, location);
    /* An entry's own statuses replace those of the command line. */
    error_format(&feed->detail, "%s; %s 2xx,%u accepts it", feed->detail.text,
                 own_expectation(feed, request)->has_statuses ? "# @expect" : "--expect-status",
                 status);
}

static void explain_grpc(Feed *feed, Reply *reply, const Request *request)
{
    grpc_describe(reply->grpc, &feed->detail);
    char *message = span_copy(buffer_span(&capture_of(reply)->grpc_message));
    uriUnescapeInPlaceA(message);
    if (*message)
        error_format(&feed->detail, "%s: ", feed->detail.text);
    quote(feed, request, shown_text, span_of(message));
    free(message);
}

static void explain_mismatch(Feed *feed, const Reply *reply, const Request *request, bool encoded)
{
    if (encoded)
        error_format(&feed->detail, "the body is compressed, so it cannot be checked; send "
                                    "'Accept-Encoding: identity'");
    else
        expect_was_met(body_expectation(feed, request), reply, request->body, &feed->detail);
}

static bool is_redirect(unsigned status)
{
    return status / 100 == 3 && status != 304;
}

/* A result keeps only the first detail of a cause, so later replies of that kind get no words. */
__attribute__((noinline)) static void explain(Feed *feed, Reply *reply, const Request *request,
                                              Cause cause, unsigned status, bool encoded)
{
    bool *is_explained = cause == CAUSE_MISMATCH      ? &feed->has_explained_mismatch
                         : cause == CAUSE_GRPC_STATUS ? &feed->has_explained_grpc
                         : is_redirect(status)        ? &feed->has_explained_redirect
                                                      : NULL;
    feed->has_detail = is_explained && !*is_explained;
    if (!feed->has_detail)
        return;
    *is_explained = true;
    if (cause == CAUSE_MISMATCH)
        explain_mismatch(feed, reply, request, encoded);
    else if (cause == CAUSE_GRPC_STATUS)
        explain_grpc(feed, reply, request);
    else
        explain_redirect(feed, reply, request, status);
    const SourceTraits *traits = &feed->source->traits;
    if (traits->entry_count)
        error_format(&feed->detail, "%.*s: %s", QUOTE_MAX_BYTES,
                     traits->entry_names[request->entry], feed->detail.text);
}

static Cause judge(const Feed *feed, const Reply *reply, const Request *request, unsigned status,
                   bool encoded)
{
    const Expectation *expectation = own_expectation(feed, request);
    if (!expectation->has_statuses)
        expectation = &feed->source->catalog.expectation;
    if (status && !expect_allows_status(expectation, status))
        return CAUSE_STATUS;
    if (grpc_has_failed(reply->grpc) && status == 200)
        return CAUSE_GRPC_STATUS;
    expectation = body_expectation(feed, request);
    bool is_met = !expect_checks_body(expectation) ||
                  (!encoded && expect_was_met(expectation, reply, request->body, NULL));
    return is_met ? CAUSE_NONE : CAUSE_MISMATCH;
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
        transcript_end(feed->transcript, status);
        feed->transcript = NULL;
    }
    if (feed->calls_response && !feed->has_failed)
        call_response(feed, reply, status);
    Cause cause = judge(feed, reply, request, status, encoded);
    if (cause)
        explain(feed, reply, request, cause, status, encoded);
    return cause;
}

void reply_free(Reply *reply)
{
    if (reply->capture) {
        buffer_free(&reply->capture->fields);
        buffer_free(&reply->capture->body);
        buffer_free(&reply->capture->location);
        buffer_free(&reply->capture->grpc_message);
        free(reply->capture);
    }
    *reply = (Reply){0};
}

const char *feed_reply_detail(const Feed *feed)
{
    return feed->has_detail ? feed->detail.text : NULL;
}
