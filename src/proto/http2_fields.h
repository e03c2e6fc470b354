/* A request's head, in HTTP/1.1's syntax, as HTTP/2's fields (RFC 9113, 8.2 and 8.3). */
#pragma once

#include <nghttp2/nghttp2.h>

#include "proto/request.h"

typedef struct {
    nghttp2_nv *items; /* pseudo-fields first; those not marked NO_COPY last until the next call */
    size_t count;      /* 0 if the head is not that of a request */
} Http2Fields;

/* One thread's translations. It outlives the sessions that were given its fields. */
typedef struct Http2FieldCache Http2FieldCache;

Http2FieldCache *http2_field_cache_new(void);
void http2_field_cache_free(Http2FieldCache *cache);

/* `scheme` is a constant, and the same in every call on one cache. */
Http2Fields http2_fields_of(Http2FieldCache *cache, const Request *request, Span scheme);
