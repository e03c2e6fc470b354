/* Numbers and strings, between JSON's text and the wire's bits. For this folder. */
#pragma once

#include "protobuf/schema.h"

/* Each parser takes a number without its quotes, and gives the bits to put on the wire. */
bool scalar_parse_integer(Span text, ProtoKind kind, uint64_t *bits, Error *error);
bool scalar_parse_real(Span text, ProtoKind kind, uint64_t *bits, Error *error);

/* The value of an integer's or a bool's bits. Cast it to int64_t if the kind is signed. */
uint64_t scalar_integer_of(ProtoKind kind, uint64_t bits);

/* An integer or a bool, without quotes. */
void scalar_put_integer(Buffer *json, ProtoKind kind, uint64_t bits);

/* With the fewest digits that read back the same. What is not finite is a string. */
void scalar_put_real(Buffer *json, ProtoKind kind, uint64_t bits);

bool scalar_is_utf8(Span text);

/* Quotes and escapes it. */
void scalar_put_string(Buffer *json, Span text);

/* Puts a step of a path, such as ".name", before an error's text if there is room. Gives false. */
bool scalar_blame(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* False, with an error, if the field is of a message or an enum that the schema lacks. */
static inline bool scalar_check_type(const ProtoField *field, Error *error)
{
    bool is_named =
        field->kind == PROTO_MESSAGE || field->kind == PROTO_GROUP || field->kind == PROTO_ENUM;
    return !is_named || field->type ||
           error_set(error,
                     ": the descriptors lack its type, %.*s; a descriptor set needs protoc's "
                     "--include_imports",
                     SPAN_ARGS(field->type_name));
}

/* "type.googleapis.com/pkg.Name" names pkg.Name. */
static inline Span scalar_type_in_url(Span url)
{
    const char *slash = url.length ? memrchr(url.data, '/', url.length) : NULL;
    span_take(&url, slash ? (size_t)(slash + 1 - url.data) : 0);
    return url;
}
