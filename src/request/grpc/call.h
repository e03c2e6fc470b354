/*
 * A gRPC call is a pattern whose body is JSON, and is filled in like any other. It becomes protobuf
 * last of all, so placeholders, secrets and fingerprints need know nothing of gRPC.
 */
#pragma once

#include "protobuf/mapping.h"
#include "request/catalog.h"

typedef struct GrpcCall {
    char *target; /* any prefix, and then "/pkg.Service/Method" */
    Span name;    /* "pkg.Service/Method", in the target */

    /* The rest is set once the method's descriptor is known. */
    const Schema *schema;
    const ProtoType *input, *output;
    bool client_streams, server_streams;
    bool varies;    /* the body has placeholders */
    Buffer encoded; /* the whole body, if it does not vary */
    Buffer outline; /* otherwise its text, with a hole for each placeholder */
    ProtoMemo memo; /* and the encoding of the members that have none */
} GrpcCall;

/* Reading requests. */

static inline bool grpc_is_meant(const Draft *draft, const SourceSpec *spec)
{
    return spec->grpc_method || span_equal_nocase(draft->method, SPAN("GRPC"));
}

/*
 * Turns such a draft into a POST, checks its metadata and adds gRPC's own to `fields`, which are
 * all of the request's. It sets `pattern->grpc`.
 */
bool grpc_adopt_draft(Draft *draft, Buffer *fields, const SourceSpec *spec, Pattern *pattern,
                      Error *error);

/*
 * Call once all requests are read. With --proto or --protoset it binds each call; without them,
 * reflection.h must do that before a run.
 */
bool grpc_open(Catalog *catalog, Error *error);
void grpc_free(Catalog *catalog);

/* A bit for each origin that gets calls. */
uint16_t grpc_origins(const Catalog *catalog);

/*
 * Finds a call's method in the schema, checks its body and encodes what does not vary. If an Any
 * in the body names a type that the schema lacks, `missing_type` gets the name, unless it is NULL;
 * the call can then be bound again.
 */
bool grpc_bind(const Catalog *catalog, Pattern *pattern, const Schema *schema, Buffer *missing_type,
               Error *error);

/* Puts where the call was written before an error's text, and gives false. */
bool grpc_blame(const Pattern *pattern, Error *error);

/* During a run. */

/*
 * Replaces the JSON of a request that has just been made in `storage` by its messages. `spare` is
 * the thread's, and may change places with `storage`. False if the JSON does not fit, which only a
 * placeholder's value can cause.
 */
bool grpc_encode_request(const GrpcCall *call, Request *request, Buffer *storage, Buffer *spare,
                         Error *error);
