/* A feed whose requests come from a script. */

#include "base/memory.h"
#include "request/input.h"
#include "request/message.h"
#include "request/state.h"

enum { MAX_BATCH = 4096 };

static bool split(Feed *feed, Span text, Error *error)
{
    const SourceSpec *spec = feed->source->catalog.spec;
    for (feed->batch_count = 0; span_trim(text).length; feed->batch_count++) {
        if (feed->batch_count == MAX_BATCH)
            return error_set(error, "a pipeline of more than the limit of %d", MAX_BATCH);
        if (feed->batch_count == feed->batch_room)
            feed->batch = memory_resize(feed->batch, feed->batch_room = 2 * feed->batch_room + 1,
                                        sizeof(Request));
        Request *request = &feed->batch[feed->batch_count];
        bool chunked = false;
        span_take(&text, (size_t)(span_trim(text).data - text.data));
        if (!message_take(&text, request, &chunked, error) ||
            (spec->http2 && !message_check_http2(request->head, error)))
            return false;
        if (chunked && spec->expect_echo)
            return error_set(error, "--expect-echo cannot check a body that the script chunked");
    }
    return feed->batch_count || error_set(error, "it is empty");
}

static bool refill(Feed *feed, Error *error)
{
    Span text;
    bool is_new;
    feed->batch_next = 0;
    if (!script_request(feed->script, &text, &is_new, error))
        return false;
    if (!text.data)
        feed->batch_next = feed->batch_count; /* the script has stopped, with nothing to send */
    if (!text.data || !is_new || split(feed, text, error))
        return true;
    Buffer line = {0};
    shown_request_head(&line, input_take_until(&text, "\r\n"), (Masking){0});
    error_format(error, "%s: the script's request '%.100s' cannot be sent: %s",
                 feed->source->catalog.spec->script_file, buffer_text(&line), error->text);
    buffer_free(&line);
    return false;
}

bool feed_check_delay(const Source *source, Script *script, Error *error)
{
    const SourceSpec *spec = source->catalog.spec;
    return !spec->paced || !script_defines(script, "delay") ||
           error_set(error,
                     "%s has a delay(), which cannot be used with --rate: the rate decides "
                     "when each request is due",
                     spec->script_file);
}

/*
 * As wrk does, calls the first thread's request() once before the run and does not send what it
 * gives. That shows the depth of the pipeline and refuses a bad request early, and scripts written
 * for wrk count on it. A thread:stop() in that call belongs to the request that is thrown away.
 */
static bool try_first_request(Feed *feed, Error *error)
{
    bool had_stopped = script_has_stopped(feed->script);
    if (!refill(feed, error))
        return false;
    if (!had_stopped)
        script_resume(feed->script);
    if (feed->batch_count) {
        SourceTraits *traits = &feed->source->traits;
        traits->batch = feed->batch_count;
        traits->typical_bytes = feed->batch->head.length + feed->batch->body.length;
        source_set_method(feed->source, feed->batch->head);
    }
    return true;
}

bool feed_start_script(Feed *feed, const AddressList *addresses, Error *error)
{
    Source *source = feed->source;
    if (!source->script && !(source->script = script_load(&source->script_input, error)))
        return false;
    feed->script = script_load(&source->script_input, error);
    if (!feed->script || !script_start(source->script, feed->script, addresses, error) ||
        (!feed->older && !try_first_request(feed, error)) ||
        !feed_check_delay(source, feed->script, error))
        return false;
    bool makes_requests = script_defines(feed->script, "request");
    if (!makes_requests && !refill(feed, error))
        return false;
    feed->batch_next = feed->batch_count;
    feed->fixed = NULL;
    if (!makes_requests && feed->batch_count == 1) {
        feed->batch->head_is_constant = true;
        feed->fixed = feed->batch;
    }
    feed->calls_response = script_defines(feed->script, "response");
    feed->calls_delay = script_defines(feed->script, "delay");

    SourceTraits *traits = &source->traits;
    traits->reads_fields |= feed->calls_response;
    traits->reads_body |= feed->calls_response;
    traits->delays |= feed->calls_delay;
    traits->scripted |= makes_requests || feed->calls_response || feed->calls_delay;
    return true;
}

/* The script's string may be collected while the request is in flight, hence the copy. */
bool feed_next_from_script(Feed *feed, Request *request, Buffer *storage)
{
    if (feed->batch_next == feed->batch_count)
        feed->has_failed = !refill(feed, &feed->failure);
    if (feed_has_halted(feed))
        return false;
    *request = feed->batch[feed->batch_next++];
    storage->length = 0;
    buffer_append(storage, (Span){request->head.data, request->head.length + request->body.length});
    request->head.data = storage->data;
    request->body.data = storage->data + request->head.length;
    return true;
}

int64_t feed_delay_ns(Feed *feed)
{
    int64_t delay_ns = 0;
    if (feed->calls_delay && !feed->has_failed)
        feed->has_failed = !script_delay(feed->script, &delay_ns, &feed->failure);
    return delay_ns;
}

/* What request() has already given is sent whole, even if that call stopped the thread. */
bool feed_has_halted(const Feed *feed)
{
    return feed->has_failed || (feed->script && script_has_stopped(feed->script) &&
                                feed->batch_next == feed->batch_count);
}

void feed_fail(Feed *feed, const char *why)
{
    feed->has_failed = true;
    error_format(&feed->failure, "%s", why);
}

const char *feed_failure(const Feed *feed)
{
    return feed->has_failed ? feed->failure.text : NULL;
}

const Address *feed_address(const Feed *feed)
{
    return feed->script ? script_address(feed->script) : NULL;
}

int64_t feed_script_ns(const Feed *feed)
{
    return feed->script ? script_spent_ns(feed->script) : 0;
}
