/* The messages, enums and methods that descriptors define. Threads may share a finished schema. */
#pragma once

#include "base/error.h"
#include "protobuf/wire.h"

enum {
    SCHEMA_MAX_BYTES = 64 << 20, /* of descriptors, and again of the full names in them */
    SCHEMA_MAX_SLOTS = 4096,     /* the fields and oneofs of one message */
};

/* With the numbers of descriptor.proto. */
typedef enum {
    PROTO_DOUBLE = 1,
    PROTO_FLOAT,
    PROTO_INT64,
    PROTO_UINT64,
    PROTO_INT32,
    PROTO_FIXED64,
    PROTO_FIXED32,
    PROTO_BOOL,
    PROTO_STRING,
    PROTO_GROUP,
    PROTO_MESSAGE,
    PROTO_BYTES,
    PROTO_UINT32,
    PROTO_ENUM,
    PROTO_SFIXED32,
    PROTO_SFIXED64,
    PROTO_SINT32,
    PROTO_SINT64,
    PROTO_KIND_END
} ProtoKind;

typedef struct {
    const char *name;
    WireType wire;
    uint8_t integer_bits; /* 32 or 64; 0 for what is neither an integer nor an enum */
    bool is_signed, is_zigzag;
} ProtoKindFacts;

extern const ProtoKindFacts PROTO_KINDS[PROTO_KIND_END];

/* How a type is written in JSON. A well-known type has its form only if it has the right fields. */
typedef enum {
    FORM_OBJECT,
    FORM_MAP_ENTRY,  /* a key and a value, in a map field */
    FORM_ONLY_FIELD, /* the wrappers, Struct and ListValue are written as their one field is */
    FORM_ANY,
    FORM_TIMESTAMP,
    FORM_DURATION,
    FORM_FIELD_MASK,
    FORM_VALUE,
    FORM_ENUM,
    FORM_NULL /* the enum NullValue */
} ProtoForm;

typedef struct ProtoType ProtoType;

typedef struct {
    Span name, json_name;
    Span type_name;        /* of a message, group or enum */
    const ProtoType *type; /* NULL if the schema lacks it */
    uint32_t number;
    ProtoKind kind;
    int oneof; /* its place among the message's, or -1 */
    bool is_repeated, is_required, is_packed;
    bool has_presence; /* a value of zero is sent, and differs from no value */
} ProtoField;

typedef struct {
    Span name;
    int32_t number;
} ProtoEnumValue;

/* A message or an enum. */
struct ProtoType {
    Span name; /* in full, such as "google.protobuf.Any" */
    ProtoForm form;
    ProtoField *fields; /* in the order of their numbers */
    ProtoEnumValue *values;
    size_t field_count, oneof_count, value_count;
    bool has_required_field;
};

typedef struct {
    Span name; /* "pkg.Service/Method" */
    Span input_name, output_name;
    bool client_streams, server_streams;
} ProtoMethod;

/* All zeros is an empty schema. Where two files define one name, the first counts. */
typedef struct Schema {
    Buffer types;               /* pointers to ProtoType, which never move */
    Buffer methods;             /* ProtoMethod */
    Buffer owned;               /* pointers to free */
    struct json_t *type_places; /* each type's place in `types`, by its name */
    struct json_t *files;       /* the descriptors that were added, by name */
    Buffer imports;             /* Spans: the names of the files that they import */
    size_t descriptor_bytes, name_bytes;
} Schema;

/* Adds a FileDescriptorProto, or all those in a FileDescriptorSet. They are copied. */
bool schema_add_file(Schema *schema, Span descriptor, Error *error);
bool schema_add_set(Schema *schema, Span set, Error *error);

/* Gives each field its type. Call it after adding files, and again after adding more. */
void schema_link(Schema *schema);

void schema_free(Schema *schema);

/* Each gives NULL if the schema lacks it. A method stays valid until the next file is added. */
const ProtoType *schema_message(const Schema *schema, Span name);
const ProtoMethod *schema_method(const Schema *schema, Span name);

const ProtoMethod *schema_methods(const Schema *schema, size_t *count);

/* Gives the name of the next file that is imported but not here. `*place` is 0 to begin with. */
bool schema_next_missing_file(const Schema *schema, size_t *place, Span *name);

static inline bool proto_is_enum(const ProtoType *type)
{
    return type->form == FORM_ENUM || type->form == FORM_NULL;
}

static inline bool proto_is_map(const ProtoField *field)
{
    return field->is_repeated && field->type && field->type->form == FORM_MAP_ENTRY;
}

/* Whether a repeated field of this kind may be packed. */
static inline bool proto_is_packable(ProtoKind kind)
{
    return PROTO_KINDS[kind].wire != WIRE_BYTES && PROTO_KINDS[kind].wire != WIRE_GROUP;
}

/* Keeps memory until schema_free, and gives it back. For this folder. */
void *schema_own(Schema *schema, void *memory);

/* Likewise: adds a type whose memory the schema owns, and gives a well-known one its form. */
void schema_add_type(Schema *schema, ProtoType *type);
