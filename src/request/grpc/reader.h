/* Reads the messages of a gRPC response as it streams. It keeps only one that has come in pieces.
 */
#pragma once

#include "base/error.h"
#include "proto/grpc.h"

enum { GRPC_MESSAGE_MAX_BYTES = 64 << 20 };

/* Starts as all zeros, and serves one response after another. */
typedef struct {
    GrpcSplitter splitter;
    uint64_t message_count;
    char *fault;   /* why the messages cannot be read, or NULL; nothing is read after it */
    Buffer coding; /* from grpc-encoding */
    Buffer pieces;
} GrpcReader;

/* Takes a whole message, inflated. With false and an error, it is the response's fault. */
typedef bool GrpcListener(void *context, Span message, Error *error);

/* Forgets any earlier response. */
void grpc_reader_begin(GrpcReader *reader);
void grpc_reader_free(GrpcReader *reader);

void grpc_reader_field(GrpcReader *reader, Span name, Span value);

/* Takes more of the body. With a NULL listener the messages are only counted. */
void grpc_reader_take(GrpcReader *reader, Span bytes, GrpcListener *listener, void *context);

/* The server has ended the response with the status OK. That is a fault if a message is missing. */
void grpc_reader_end(GrpcReader *reader, bool is_stream);

/* Sets the fault, unless there is one. */
void grpc_reader_fail(GrpcReader *reader, const char *words);
