/* Puts together the messages of a gRPC response as it streams, and inflates them. */
#pragma once

#include "base/error.h"
#include "proto/grpc.h"

/* Starts as all zeros, and serves one response after another. */
typedef struct {
    char *fault;   /* why a message could not be read, or NULL; none is read after it */
    Buffer coding; /* from grpc-encoding */
    Buffer pieces; /* of a message that has not come all at once */
} GrpcReader;

/* Takes a whole message. With false and an error, it is the response's fault. */
typedef bool GrpcListener(void *context, Span message, Error *error);

/* Forgets any earlier response. */
void grpc_reader_begin(GrpcReader *reader);
void grpc_reader_free(GrpcReader *reader);

void grpc_reader_field(GrpcReader *reader, Span name, Span value);

/* Takes more of the body, through the response's splitter. */
void grpc_reader_take(GrpcReader *reader, GrpcSplitter *splitter, Span bytes,
                      GrpcListener *listener, void *context);
