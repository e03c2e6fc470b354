/* The values that JSON holds as strings of a special form: times, field masks and bytes. */
#pragma once

#include "base/buffer.h"

/* A Timestamp or a Duration. */
typedef struct {
    int64_t seconds;
    int32_t nanos;
} ProtoTime;

/* Each of these is false for text of another form, and for a value outside the type's range. */
bool well_known_parse_timestamp(Span text, ProtoTime *time); /* "2026-01-31T12:00:00.5+01:00" */
bool well_known_parse_duration(Span text, ProtoTime *time);  /* "-1.5s" */
bool well_known_put_timestamp(Buffer *out, ProtoTime time);
bool well_known_put_duration(Buffer *out, ProtoTime time);

/* "user.first_name" is "user.firstName" in JSON. The way back is false for an underscore. */
void well_known_put_camel_case(Buffer *out, Span path);
bool well_known_put_snake_case(Buffer *out, Span path);

void well_known_put_base64(Buffer *out, Span bytes);

/* Appends the bytes of base64 in either alphabet, padded or not. */
bool well_known_parse_base64(Span text, Buffer *out);

/* "type.googleapis.com/pkg.Name" names pkg.Name. */
static inline Span well_known_type_in_url(Span url)
{
    const char *slash = url.length ? memrchr(url.data, '/', url.length) : NULL;
    span_take(&url, slash ? (size_t)(slash + 1 - url.data) : 0);
    return url;
}
