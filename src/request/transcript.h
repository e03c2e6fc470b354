/* The first exchange, kept for --debug. */
#pragma once

#include "proto/request.h"
#include "request/catalog.h"

/* The response is kept as it came and masked as a whole, since a key may span two reads. */
typedef struct {
    Transcript shown;
    Secrets secrets;
    Buffer wire;   /* the bytes of HTTP/1.1 or WebSocket; HTTP/2 leaves it empty */
    Buffer fields; /* as the protocol read them: those of the head, then the trailers */
    size_t fields_before_body;
    Buffer body;
    uint64_t wire_bytes, body_bytes; /* before the cut */
} Recording;

/* Each takes a part of the exchange, as it happens. */
void transcript_add_request(Recording *recording, const Catalog *catalog, const Request *request);
void transcript_add_wire(Recording *recording, Span bytes);
void transcript_add_field(Recording *recording, Span name, Span value);
void transcript_add_body(Recording *recording, Span bytes);
void transcript_end(Recording *recording, unsigned status);

/* What may be shown of all that has come so far. Valid until the next call. */
const Transcript *transcript_show(Recording *recording);

void transcript_free(Recording *recording);
