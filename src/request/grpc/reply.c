#include "request/grpc/reply.h"

#include "request/grpc/call.h"
#include "request/stream/reader.h"

typedef struct {
    Feed *feed;
    const GrpcCall *call;
    const GrpcReader *reader;
    GrpcJsonSink sink;
} Decoding;

static bool decode(void *context, Span message, Error *error)
{
    const Decoding *decoding = context;
    const GrpcCall *call = decoding->call;
    Buffer *json = &decoding->feed->grpc_json;
    json->length = 0;
    if (call->server_streams)
        buffer_append(json, decoding->reader->message_count == 1 ? SPAN("[") : SPAN(","));
    if (!protobuf_decode(call->schema, call->output, message, &decoding->feed->grpc_scratch, json,
                         error))
        return error_set(error, "a message is not a %.*s: %s", SPAN_ARGS(call->output->name),
                         error->text);
    decoding->sink.take(decoding->sink.context, buffer_span(json));
    return true;
}

void grpc_reply_take(Feed *feed, Reply *reply, const Request *request, Span bytes,
                     GrpcJsonSink sink)
{
    GrpcReader *reader = &reply_notes(reply)->grpc;
    Decoding decoding = {feed, pattern_of(feed, request)->grpc, reader, sink};
    uint64_t earlier_count = reader->message_count;
    grpc_reader_take(reader, bytes, sink.take ? decode : NULL, &decoding);
    if (!reply->stream)
        return;
    reply->stream->events += reader->message_count - earlier_count;
    if (reader->fault)
        stream_reader_fail(reply->stream, CAUSE_GRPC_MESSAGE, reader->fault);
}

Cause grpc_reply_end(Feed *feed, Reply *reply, const Request *request, uint32_t expected_codes,
                     GrpcJsonSink sink)
{
    GrpcReader *reader = &reply_notes(reply)->grpc;
    GrpcOutcome outcome = reply->grpc;
    if (request->streams_reply && sink.take)
        sink.take(sink.context, reader->message_count ? SPAN("]") : SPAN("[]"));
    /* A stream that we ended, when its time was up or at a fault, has had no status. */
    bool is_cut = reply->stream && (reply->stream->was_held || reply->stream->fault);
    if (!outcome.is_grpc && !outcome.code)
        grpc_reader_fail(reader, "the response's Content-Type is not application/grpc");
    else if (!is_cut && !grpc_status_is_expected(outcome, expected_codes))
        return CAUSE_GRPC_STATUS;
    else if (!is_cut && outcome.code == GRPC_OK)
        grpc_reader_end(reader, request->streams_reply);
    if (!reader->fault)
        return CAUSE_NONE;
    error_format(&feed->detail, "%s", reader->fault);
    return CAUSE_GRPC_MESSAGE;
}
