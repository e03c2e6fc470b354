#include "protobuf/schema.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/memory.h"

const ProtoKindFacts PROTO_KINDS[PROTO_KIND_END] = {
    [PROTO_DOUBLE] = {"double", WIRE_FIXED64, 0, false, false},
    [PROTO_FLOAT] = {"float", WIRE_FIXED32, 0, false, false},
    [PROTO_INT64] = {"int64", WIRE_VARINT, 64, true, false},
    [PROTO_UINT64] = {"uint64", WIRE_VARINT, 64, false, false},
    [PROTO_INT32] = {"int32", WIRE_VARINT, 32, true, false},
    [PROTO_FIXED64] = {"fixed64", WIRE_FIXED64, 64, false, false},
    [PROTO_FIXED32] = {"fixed32", WIRE_FIXED32, 32, false, false},
    [PROTO_BOOL] = {"bool", WIRE_VARINT, 0, false, false},
    [PROTO_STRING] = {"string", WIRE_BYTES, 0, false, false},
    [PROTO_GROUP] = {"group", WIRE_GROUP, 0, false, false},
    [PROTO_MESSAGE] = {"message", WIRE_BYTES, 0, false, false},
    [PROTO_BYTES] = {"bytes", WIRE_BYTES, 0, false, false},
    [PROTO_UINT32] = {"uint32", WIRE_VARINT, 32, false, false},
    [PROTO_ENUM] = {"enum", WIRE_VARINT, 32, true, false},
    [PROTO_SFIXED32] = {"sfixed32", WIRE_FIXED32, 32, true, false},
    [PROTO_SFIXED64] = {"sfixed64", WIRE_FIXED64, 64, true, false},
    [PROTO_SINT32] = {"sint32", WIRE_VARINT, 32, true, true},
    [PROTO_SINT64] = {"sint64", WIRE_VARINT, 64, true, true},
};

enum { WELL_KNOWN_MAX_FIELDS = 6 };

typedef struct {
    const char *name; /* after "google.protobuf." */
    ProtoForm form;
    bool is_repeated;
    ProtoKind kinds[WELL_KNOWN_MAX_FIELDS + 1]; /* of its fields, which are numbered from 1 */
} WellKnown;

static const WellKnown WELL_KNOWN[] = {
    {"Any", FORM_ANY, false, {PROTO_STRING, PROTO_BYTES}},
    {"Timestamp", FORM_TIMESTAMP, false, {PROTO_INT64, PROTO_INT32}},
    {"Duration", FORM_DURATION, false, {PROTO_INT64, PROTO_INT32}},
    {"FieldMask", FORM_FIELD_MASK, true, {PROTO_STRING}},
    {"Value",
     FORM_VALUE,
     false,
     {PROTO_ENUM, PROTO_DOUBLE, PROTO_STRING, PROTO_BOOL, PROTO_MESSAGE, PROTO_MESSAGE}},
    {"NullValue", FORM_NULL, false, {0}},
    {"Struct", FORM_ONLY_FIELD, true, {PROTO_MESSAGE}},
    {"ListValue", FORM_ONLY_FIELD, true, {PROTO_MESSAGE}},
    {"DoubleValue", FORM_ONLY_FIELD, false, {PROTO_DOUBLE}},
    {"FloatValue", FORM_ONLY_FIELD, false, {PROTO_FLOAT}},
    {"Int64Value", FORM_ONLY_FIELD, false, {PROTO_INT64}},
    {"UInt64Value", FORM_ONLY_FIELD, false, {PROTO_UINT64}},
    {"Int32Value", FORM_ONLY_FIELD, false, {PROTO_INT32}},
    {"UInt32Value", FORM_ONLY_FIELD, false, {PROTO_UINT32}},
    {"BoolValue", FORM_ONLY_FIELD, false, {PROTO_BOOL}},
    {"StringValue", FORM_ONLY_FIELD, false, {PROTO_STRING}},
    {"BytesValue", FORM_ONLY_FIELD, false, {PROTO_BYTES}},
};

static bool has_shape_of(const ProtoType *type, const WellKnown *known)
{
    if (type->field_count > WELL_KNOWN_MAX_FIELDS || known->kinds[type->field_count] ||
        proto_is_enum(type) != (known->form == FORM_NULL))
        return false;
    for (size_t i = 0; i < type->field_count; i++) {
        const ProtoField *field = &type->fields[i];
        if (field->number != i + 1 || field->kind != known->kinds[i] ||
            field->is_repeated != known->is_repeated)
            return false;
    }
    return true;
}

static ProtoForm form_of(const ProtoType *type)
{
    const Span package = SPAN("google.protobuf.");
    Span name = type->name;
    if (span_equal(span_take(&name, package.length), package))
        for (const WellKnown *known = WELL_KNOWN; known < WELL_KNOWN + COUNT_OF(WELL_KNOWN);
             known++)
            if (span_equal(name, span_of(known->name)) && has_shape_of(type, known))
                return known->form;
    return type->form;
}

static void append_pointer(Buffer *pointers, void *pointer)
{
    buffer_append(pointers, (Span){(const char *)&pointer, sizeof pointer});
}

static size_t pointer_count(const Buffer *pointers)
{
    return pointers->length / sizeof(void *);
}

static void *pointer_at(const Buffer *pointers, size_t place)
{
    return ((void **)pointers->data)[place];
}

void *schema_own(Schema *schema, void *memory)
{
    append_pointer(&schema->owned, memory);
    return memory;
}

static const ProtoType *find_type(const Schema *schema, Span name)
{
    const json_t *place = json_object_getn(schema->type_places, name.data, name.length);
    return place ? pointer_at(&schema->types, (size_t)json_integer_value(place)) : NULL;
}

void schema_add_type(Schema *schema, ProtoType *type)
{
    if (!schema->type_places)
        schema->type_places = memory_checked(json_object());
    if (find_type(schema, type->name))
        return;
    type->form = form_of(type);
    json_object_setn_new_nocheck(schema->type_places, type->name.data, type->name.length,
                                 json_integer((json_int_t)pointer_count(&schema->types)));
    append_pointer(&schema->types, type);
}

void schema_link(Schema *schema)
{
    for (size_t i = 0; i < pointer_count(&schema->types); i++) {
        ProtoType *owner = pointer_at(&schema->types, i);
        for (size_t j = 0; j < owner->field_count; j++) {
            ProtoField *field = &owner->fields[j];
            const ProtoType *type = find_type(schema, field->type_name);
            if (type && proto_is_enum(type) == (field->kind == PROTO_ENUM))
                field->type = type;
            /* A file's choice of groups for its message fields does not extend to its maps. */
            if (field->kind == PROTO_GROUP &&
                (proto_is_map(field) || owner->form == FORM_MAP_ENTRY))
                field->kind = PROTO_MESSAGE;
        }
    }
}

void schema_free(Schema *schema)
{
    for (size_t i = 0; i < pointer_count(&schema->owned); i++)
        free(pointer_at(&schema->owned, i));
    buffer_free(&schema->owned);
    buffer_free(&schema->types);
    buffer_free(&schema->methods);
    buffer_free(&schema->imports);
    json_decref(schema->type_places);
    json_decref(schema->files);
    *schema = (Schema){0};
}

const ProtoType *schema_message(const Schema *schema, Span name)
{
    const ProtoType *type = find_type(schema, name);
    return type && !proto_is_enum(type) ? type : NULL;
}

const ProtoMethod *schema_methods(const Schema *schema, size_t *count)
{
    *count = schema->methods.length / sizeof(ProtoMethod);
    return (const ProtoMethod *)schema->methods.data;
}

const ProtoMethod *schema_method(const Schema *schema, Span name)
{
    size_t count;
    const ProtoMethod *methods = schema_methods(schema, &count);
    for (size_t i = 0; i < count; i++)
        if (span_equal(methods[i].name, name))
            return &methods[i];
    return NULL;
}

bool schema_next_missing_file(const Schema *schema, size_t *place, Span *name)
{
    while (*place < schema->imports.length / sizeof *name) {
        *name = ((const Span *)schema->imports.data)[(*place)++];
        if (!json_object_getn(schema->files, name->data, name->length))
            return true;
    }
    return false;
}
