#include <stdlib.h>

#include "base/memory.h"
#include "request/client/user_state.h"
#include "request/grpc/call.h"
#include "request/kept.h"
#include "request/replay/replay.h"
#include "request/traceparent.h"

static void note_expectation(Feed *feed, const Expectation *expectation)
{
    feed->judges_more |= expect_checks_body(expectation) || expectation->lookups.count;
    feed->keeps_fields |= expectation->lookups.reads_fields;
}

Feed *feed_new(Source *source, const AddressList *addresses, Error *error)
{
    Feed *feed = memory_new(1, sizeof *feed);
    *feed = (Feed){
        .source = source, .older = source->feeds, .makes_calls = source->traits.grpc_origins};
    source->feeds = feed;
    list_init(&feed->kept);
    feed->keeps_failures = source->catalog.spec->keep_failures;
    if (source->traits.traces)
        feed->trace_ids = trace_id_maker();
    if (!source->rotation.varies)
        feed->fixed = &source->catalog.patterns[0].request;
    note_expectation(feed, &source->catalog.expectation);
    for (size_t i = 0; i < source->catalog.pattern_count; i++)
        note_expectation(feed, &source->catalog.patterns[i].expectation);
    if (source->catalog.spec->keep_transcript && !feed->older && !source->transcript.count)
        feed->transcript = &source->transcript;
    return !source->script_input.spec || feed_start_script(feed, addresses, error) ? feed : NULL;
}

void feed_free(Feed *feed)
{
    kept_free_all(feed);
    script_free(feed->script);
    free(feed->batch);
    buffer_free(&feed->draft);
    buffer_free(&feed->grpc_json);
    buffer_free(&feed->grpc_scratch);
    findings_free_scratch(&feed->findings_scratch);
    free(feed);
}

bool feed_next(Feed *feed, Request *request, Buffer *storage)
{
    Source *source = feed->source;
    if (feed_has_halted(feed))
        return false;
    if (feed->fixed) {
        *request = *feed->fixed;
    } else if (feed->script) {
        if (!feed_next_from_script(feed, request, storage))
            return false;
    } else {
        rotation_make(&source->rotation, feed_take_ordinal(feed), request, storage);
    }
    if (feed->transcript && source->traits.replay)
        replay_make_first(source->traits.replay, request, storage);
    if (feed->transcript)
        transcript_add_request(feed->transcript, &source->catalog, request, 0);
    return !feed->makes_calls || feed_encode_call_or_halt(feed, request, storage);
}

bool feed_encode_call_or_halt(Feed *feed, Request *request, Buffer *storage)
{
    if (feed_encode_call(feed, request, storage, &feed->failure))
        return true;
    feed->has_failed = true;
    return grpc_blame(&feed->source->catalog.patterns[request->tag], &feed->failure);
}

bool feed_encode_call(Feed *feed, Request *request, Buffer *storage, Error *error)
{
    const GrpcCall *call = feed->source->catalog.patterns[request->tag].grpc;
    return !call || grpc_encode_request(call, request, storage, &feed->draft, error);
}

void feed_adopt_draft(Feed *feed, Request *request, Buffer *storage)
{
    Buffer draft = feed->draft;
    size_t head_bytes = draft.length;
    if ((uintptr_t)request->body.data - (uintptr_t)storage->data < storage->capacity) {
        buffer_append(&draft, request->body);
        request->body.data = draft.data + head_bytes;
    }
    request->head = (Span){draft.data, head_bytes};
    request->head_is_constant = false;
    feed->draft = *storage;
    *storage = draft;
}

static void remove_line(Feed *feed, User *user, Request *request, Buffer *storage, Span line)
{
    Span rest = request->head;
    size_t at = (size_t)(line.data - rest.data);
    feed->draft.length = 0;
    buffer_append(&feed->draft, span_take(&rest, at));
    span_take(&rest, line.length);
    buffer_append(&feed->draft, rest);
    feed_adopt_draft(feed, request, storage);
    if (user && user->jar_at > at)
        user->jar_at -= (uint32_t)line.length;
}

void feed_trace(Feed *feed, User *user, Request *request, Buffer *storage)
{
    /* A server that gets two of them believes neither. */
    for (Span line; (line = traceparent_find(request->head)).length;)
        remove_line(feed, user, request, storage, line);
    request->trace = trace_id_next(&feed->trace_ids);
    if (feed->transcript)
        transcript_add_trace(feed->transcript, request->trace);
}

void feed_share_unsent(Feed *feed, uint64_t count, uint64_t *by_entry)
{
    if (feed->source->traits.entry_count)
        rotation_share(&feed->source->rotation, feed->unsent, count, by_entry);
    feed->unsent += count;
}
