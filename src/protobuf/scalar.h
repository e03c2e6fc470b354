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
