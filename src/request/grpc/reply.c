#include "request/grpc/reply.h"

#include "request/grpc/call.h"
#include "request/stream/reader.h"

typedef struct {
    Feed *feed;
    const GrpcCall *call;
    const GrpcSplitter *splitter;
    GrpcJsonSink sink;
} Decoding;

static bool decode(void *context, Span message, Error *error)
{
    const Decoding *decoding = context;
    const GrpcCall *call = decoding->call;
    Buffer *json = &decoding->feed->grpc_json;
    json->length = 0;
    if (call->server_streams)
        buffer_append(json, decoding->splitter->message_count == 1 ? SPAN("[") : SPAN(","));
    if (!protobuf_decode(call->schema, call->output, message, &decoding->feed->grpc_scratch, json,
                         error))
        return error_set(error, "a message cannot be decoded as %.*s: %s",
                         SPAN_ARGS(call->output->name), error->text);
    decoding->sink.take(decoding->sink.context, buffer_span(json));
    return true;
}

static const char *fault_so_far(const Reply *reply, const Request *request)
{
    return reply->notes && reply->notes->grpc.fault
               ? reply->notes->grpc.fault
               : grpc_splitter_fault(&reply->grpc.splitter, request->streams_reply);
}

void grpc_reply_take(Feed *feed, Reply *reply, const Request *request, Span bytes,
                     GrpcJsonSink sink)
{
    GrpcSplitter *splitter = &reply->grpc.splitter;
    uint32_t earlier_count = splitter->message_count;
    if (sink.take) {
        Decoding decoding = {feed, pattern_of(feed, request)->grpc, splitter, sink};
        grpc_reader_take(&reply_notes(reply)->grpc, splitter, bytes, decode, &decoding);
    } else {
        for (Span part; grpc_split(splitter, &bytes, &part);)
            continue;
    }
    if (!reply->stream) {
        reply->grpc.is_cut = grpc_splitter_fault(splitter, request->streams_reply) != NULL;
        return;
    }
    reply->stream->events += splitter->message_count - earlier_count;
    const char *fault = fault_so_far(reply, request);
    if (fault)
        stream_reader_fail(reply->stream, CAUSE_GRPC_MESSAGE, fault);
}

Cause grpc_reply_end(Feed *feed, Reply *reply, const Request *request, uint32_t expected_codes,
                     GrpcJsonSink sink)
{
    GrpcOutcome *outcome = &reply->grpc;
    if (request->streams_reply && sink.take)
        sink.take(sink.context, outcome->splitter.message_count ? SPAN("]") : SPAN("[]"));
    /* A reply that we ended has had no status. If only its time was up, it stands for OK. */
    bool is_cut = reply->stream ? reply->stream->was_held || reply->stream->fault : outcome->is_cut;
    outcome->has_code |= is_cut;
    const char *fault = fault_so_far(reply, request);
    if (!outcome->is_grpc && !outcome->code)
        fault = "the response's Content-Type is not application/grpc";
    else if (!(is_cut && fault) && !grpc_status_is_expected(*outcome, expected_codes))
        return CAUSE_GRPC_STATUS;
    else if (!is_cut && !fault && outcome->code == GRPC_OK)
        fault = grpc_splitter_end(&outcome->splitter, request->streams_reply);
    if (!fault)
        return CAUSE_NONE;
    error_format(&feed->detail, "%s", fault);
    return CAUSE_GRPC_MESSAGE;
}
