/*
 * The proto3 JSON mapping, in both directions. An error begins with the path of the value that it
 * is about, as in "$.items[2].price: expected a number".
 */
#pragma once

#include "protobuf/schema.h"

/*
 * An outline is JSON in which this byte, inside a string, stands for text that is not known yet.
 * Such a string fits any field. UTF-8 never has this byte.
 */
#define PROTOBUF_HOLE '\xff'

/*
 * The members of an outline that have no hole in them, each with its encoding. When the filled text
 * is encoded, they are copied. All zeros is an empty memo. It points into the outline's text.
 */
typedef struct {
    Buffer members; /* in the order of the text */
    Buffer bytes;
} ProtoMemo;

typedef struct {
    const Schema *schema;
    Buffer *out;
    ProtoMemo *outline_memo; /* set if the text is an outline: `out` is then of no use */
    const ProtoMemo *memo;   /* optional, for text that is no outline */
    size_t memo_place;       /* how far the text has come through it; 0 to begin with */
    Buffer *missing_type;    /* optional: gets the name of an Any's type that the schema lacks */
} ProtoEncoding;

/* Takes one JSON value from the front of `*json`, and appends it as a message of this type. */
bool protobuf_encode(ProtoEncoding *encoding, const ProtoType *type, Span *json, Error *error);

void protobuf_memo_free(ProtoMemo *memo);

enum { PROTOBUF_DECODE_MAX_BYTES = 16 << 20, PROTOBUF_JSON_MAX_BYTES = 128 << 20 };

/*
 * Appends a message as JSON with no blanks. Fields are in the order of their numbers and maps in
 * that of their keys, so equal messages give equal text. A field without presence is written even
 * if it is zero or empty, and fields that the schema lacks are left out. `scratch` is working
 * memory, which the caller may keep for the next call.
 */
bool protobuf_decode(const Schema *schema, const ProtoType *type, Span message, Buffer *scratch,
                     Buffer *json, Error *error);
