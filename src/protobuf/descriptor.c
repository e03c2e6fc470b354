/* Reading descriptors into a schema. The numbers are those of google/protobuf/descriptor.proto. */
#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protobuf/schema.h"
#include "protobuf/well_known.h"

enum { SET_FILE = 1, NAME = 1 };
enum { FILE_PACKAGE = 2, FILE_IMPORT, FILE_MESSAGE, FILE_ENUM, FILE_SERVICE };
enum { FILE_OPTIONS = 8, FILE_SYNTAX = 12, FILE_OPTION_FEATURES = 50 };
enum { MESSAGE_FIELD = 2, MESSAGE_MESSAGE, MESSAGE_ENUM };
enum { MESSAGE_OPTIONS = 7, MESSAGE_ONEOF = 8, MESSAGE_OPTION_MAP_ENTRY = 7 };
enum { FIELD_NUMBER = 3, FIELD_LABEL, FIELD_KIND, FIELD_TYPE_NAME };
enum { FIELD_OPTIONS = 8, FIELD_ONEOF, FIELD_JSON_NAME };
enum { FIELD_OPTION_PACKED = 2, FIELD_OPTION_FEATURES = 21 };
enum { LABEL_REQUIRED = 2, LABEL_REPEATED };
enum { ENUM_VALUE = 2, VALUE_NUMBER = 2 };
enum { SERVICE_METHOD = 2, METHOD_INPUT = 2, METHOD_OUTPUT };
enum { METHOD_CLIENT_STREAMS = 5, METHOD_SERVER_STREAMS };
enum { FEATURE_PRESENCE = 1, FEATURE_REPEATED_ENCODING = 3, FEATURE_MESSAGE_ENCODING = 5 };
enum { PRESENCE_EXPLICIT = 1, PRESENCE_IMPLICIT, PRESENCE_REQUIRED };
enum { REPEATED_PACKED = 1, MESSAGE_DELIMITED = 2 };

/* What proto2, proto3 and the editions differ in. An edition's file or field may choose each. */
typedef struct {
    uint64_t presence;
    bool packs, uses_groups;
} Features;

typedef struct {
    Schema *schema;
    Features features; /* the file's */
    Error *error;
} Reader;

static Features with_choices(Features features, Span choices)
{
    for (WireField choice; wire_next(&choices, &choice);) {
        if (choice.number == FEATURE_PRESENCE)
            features.presence = choice.bits;
        else if (choice.number == FEATURE_REPEATED_ENCODING)
            features.packs = choice.bits == REPEATED_PACKED;
        else if (choice.number == FEATURE_MESSAGE_ENCODING)
            features.uses_groups = choice.bits == MESSAGE_DELIMITED;
    }
    return features;
}

static Span text_at(Span descriptor, uint32_t number)
{
    return wire_last(descriptor, number).bytes;
}

/* A descriptor writes a full name with a dot before it. */
static Span type_name_at(Span descriptor, uint32_t number)
{
    Span name = text_at(descriptor, number);
    span_take(&name, span_starts_with(name, SPAN(".")));
    return name;
}

static size_t count_of(Span descriptor, uint32_t number)
{
    size_t count = 0;
    for (WireField field; wire_next_of(&descriptor, number, &field);)
        count++;
    return count;
}

static bool is_identifier(Span name)
{
    for (size_t i = 0; i < name.length; i++)
        if (!isalnum((unsigned char)name.data[i]) && name.data[i] != '_')
            return false;
    return name.length > 0;
}

static bool read_name(Reader *reader, Span descriptor, Span *name)
{
    *name = text_at(descriptor, NAME);
    return (wire_is_whole(descriptor) && is_identifier(*name)) ||
           error_set(reader->error, "a definition is damaged");
}

static bool read_full_name(Reader *reader, Span scope, char joint, Span descriptor, Span *full)
{
    Schema *schema = reader->schema;
    if (!read_name(reader, descriptor, full))
        return false;
    schema->name_bytes += scope.length + full->length;
    if (schema->name_bytes > SCHEMA_MAX_BYTES)
        return error_set(reader->error, "the names are larger than the limit of 64 MiB");
    if (scope.length)
        *full = span_of(schema_own(
            schema, memory_printf("%.*s%c%.*s", SPAN_ARGS(scope), joint, SPAN_ARGS(*full))));
    return true;
}

/* Generated code often leaves out the names that follow from the rule. */
static Span json_name_of(Schema *schema, Span descriptor, Span name)
{
    Span given = text_at(descriptor, FIELD_JSON_NAME);
    if (given.length)
        return given;
    Buffer made = {0};
    well_known_put_camel_case(&made, name);
    schema_own(schema, made.data);
    return buffer_span(&made);
}

static bool read_field(Reader *reader, Span descriptor, const ProtoType *owner, ProtoField *field)
{
    uint64_t number = wire_last(descriptor, FIELD_NUMBER).bits;
    uint64_t kind = wire_last(descriptor, FIELD_KIND).bits;
    uint64_t label = wire_last(descriptor, FIELD_LABEL).bits;
    WireField oneof = wire_last(descriptor, FIELD_ONEOF);
    if (!read_name(reader, descriptor, &field->name))
        return false;
    if (!number || number > WIRE_MAX_FIELD_NUMBER || !kind || kind >= PROTO_KIND_END ||
        (oneof.number && oneof.bits >= owner->oneof_count))
        return error_set(reader->error, "the field %.*s.%.*s is not valid", SPAN_ARGS(owner->name),
                         SPAN_ARGS(field->name));
    Span options = text_at(descriptor, FIELD_OPTIONS);
    Features features = with_choices(reader->features, text_at(options, FIELD_OPTION_FEATURES));
    WireField packed = wire_last(options, FIELD_OPTION_PACKED);
    bool is_message = kind == PROTO_MESSAGE || kind == PROTO_GROUP;

    field->json_name = json_name_of(reader->schema, descriptor, field->name);
    field->number = (uint32_t)number;
    field->kind = is_message && features.uses_groups ? PROTO_GROUP : (ProtoKind)kind;
    if (is_message || kind == PROTO_ENUM)
        field->type_name = type_name_at(descriptor, FIELD_TYPE_NAME);
    field->oneof = oneof.number ? (int)oneof.bits : -1;
    field->is_repeated = label == LABEL_REPEATED;
    field->is_required = label == LABEL_REQUIRED || features.presence == PRESENCE_REQUIRED;
    field->is_packed = field->is_repeated && proto_is_packable(field->kind) &&
                       (packed.number ? packed.bits != 0 : features.packs);
    field->has_presence = !field->is_repeated &&
                          (is_message || oneof.number || features.presence != PRESENCE_IMPLICIT);
    return true;
}

static int by_number(const void *left, const void *right)
{
    const ProtoField *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

static bool read_fields(Reader *reader, Span descriptor, ProtoType *type)
{
    type->field_count = count_of(descriptor, MESSAGE_FIELD);
    type->oneof_count = count_of(descriptor, MESSAGE_ONEOF);
    if (type->field_count + type->oneof_count > SCHEMA_MAX_SLOTS)
        return error_set(reader->error, "%.*s has more than the limit of %d fields and oneofs",
                         SPAN_ARGS(type->name), SCHEMA_MAX_SLOTS);
    type->fields = schema_own(reader->schema, memory_new(type->field_count, sizeof(ProtoField)));
    ProtoField *field = type->fields;
    for (WireField part; wire_next_of(&descriptor, MESSAGE_FIELD, &part); field++) {
        if (!read_field(reader, part.bytes, type, field))
            return false;
        type->has_required_field |= field->is_required;
    }
    qsort(type->fields, type->field_count, sizeof(ProtoField), by_number);
    return true;
}

static bool has_key_and_value(const ProtoType *type)
{
    if (type->field_count != 2)
        return false;
    const ProtoField *key = &type->fields[0], *value = &type->fields[1];
    bool is_key = key->kind == PROTO_STRING || key->kind == PROTO_BOOL ||
                  (PROTO_KINDS[key->kind].integer_bits && key->kind != PROTO_ENUM);
    return is_key && key->number == 1 && value->number == 2 && !key->is_repeated &&
           !value->is_repeated;
}

static bool read_enum(Reader *reader, Span scope, Span descriptor)
{
    ProtoType *type = schema_own(reader->schema, memory_new(1, sizeof *type));
    if (!read_full_name(reader, scope, '.', descriptor, &type->name))
        return false;
    type->form = FORM_ENUM;
    type->value_count = count_of(descriptor, ENUM_VALUE);
    type->values = schema_own(reader->schema, memory_new(type->value_count, sizeof *type->values));
    ProtoEnumValue *value = type->values;
    for (WireField part; wire_next_of(&descriptor, ENUM_VALUE, &part); value++) {
        value->number = (int32_t)wire_last(part.bytes, VALUE_NUMBER).bits;
        if (!read_name(reader, part.bytes, &value->name))
            return false;
    }
    schema_add_type(reader->schema, type);
    return true;
}

static bool read_message(Reader *reader, Span scope, Span descriptor, unsigned depth)
{
    if (depth == WIRE_MAX_DEPTH)
        return error_set(reader->error, "definitions nest deeper than the limit of %u", depth);
    ProtoType *type = schema_own(reader->schema, memory_new(1, sizeof *type));
    if (!read_full_name(reader, scope, '.', descriptor, &type->name) ||
        !read_fields(reader, descriptor, type))
        return false;
    if (wire_last(text_at(descriptor, MESSAGE_OPTIONS), MESSAGE_OPTION_MAP_ENTRY).bits) {
        if (!has_key_and_value(type))
            return error_set(reader->error, "the map %.*s is not valid", SPAN_ARGS(type->name));
        type->form = FORM_MAP_ENTRY;
    }
    schema_add_type(reader->schema, type);
    for (WireField part; wire_next(&descriptor, &part);)
        if ((part.number == MESSAGE_MESSAGE &&
             !read_message(reader, type->name, part.bytes, depth + 1)) ||
            (part.number == MESSAGE_ENUM && !read_enum(reader, type->name, part.bytes)))
            return false;
    return true;
}

static bool read_service(Reader *reader, Span package, Span descriptor)
{
    Span service;
    if (!read_full_name(reader, package, '.', descriptor, &service))
        return false;
    for (WireField part; wire_next_of(&descriptor, SERVICE_METHOD, &part);) {
        ProtoMethod method = {.input_name = type_name_at(part.bytes, METHOD_INPUT),
                              .output_name = type_name_at(part.bytes, METHOD_OUTPUT),
                              .client_streams = wire_last(part.bytes, METHOD_CLIENT_STREAMS).bits,
                              .server_streams = wire_last(part.bytes, METHOD_SERVER_STREAMS).bits};
        if (!read_full_name(reader, service, '/', part.bytes, &method.name))
            return false;
        buffer_append(&reader->schema->methods, (Span){(const char *)&method, sizeof method});
    }
    return true;
}

static Features features_of_file(Span descriptor)
{
    Span syntax = text_at(descriptor, FILE_SYNTAX);
    bool is_proto3 = span_equal(syntax, SPAN("proto3"));
    Features features = {.presence = is_proto3 ? PRESENCE_IMPLICIT : PRESENCE_EXPLICIT,
                         .packs = is_proto3 || span_equal(syntax, SPAN("editions"))};
    return with_choices(features, text_at(text_at(descriptor, FILE_OPTIONS), FILE_OPTION_FEATURES));
}

static bool read_file(Schema *schema, Span descriptor, Error *error)
{
    Reader reader = {schema, features_of_file(descriptor), error};
    Span package = text_at(descriptor, FILE_PACKAGE);
    bool ok = true;
    for (WireField part; ok && wire_next(&descriptor, &part);) {
        if (part.number == FILE_IMPORT)
            buffer_append(&schema->imports, (Span){(const char *)&part.bytes, sizeof part.bytes});
        else if (part.number == FILE_MESSAGE)
            ok = read_message(&reader, package, part.bytes, 0);
        else if (part.number == FILE_ENUM)
            ok = read_enum(&reader, package, part.bytes);
        else if (part.number == FILE_SERVICE)
            ok = read_service(&reader, package, part.bytes);
    }
    return ok;
}

/* A name alone does not tell: two folders may each have a "service.proto". */
static bool is_added(const Schema *schema, Span name, Span descriptor)
{
    const json_t *added = json_object_getn(schema->files, name.data, name.length);
    return span_equal(descriptor, (Span){json_string_value(added), json_string_length(added)});
}

bool schema_add_file(Schema *schema, Span descriptor, Error *error)
{
    Span name = text_at(descriptor, NAME);
    if (!name.length || !wire_is_whole(descriptor))
        return error_set(error, "it is not a file's descriptor");
    if (is_added(schema, name, descriptor))
        return true;
    schema->descriptor_bytes += descriptor.length;
    if (schema->descriptor_bytes > SCHEMA_MAX_BYTES)
        return error_set(error, "the descriptors are larger than the limit of 64 MiB");
    if (!schema->files)
        schema->files = memory_checked(json_object());
    json_object_setn_new_nocheck(schema->files, name.data, name.length,
                                 json_stringn_nocheck(descriptor.data, descriptor.length));
    descriptor.data = schema_own(schema, span_copy(descriptor));
    return read_file(schema, descriptor, error) ||
           error_set(error, "in %.*s, %s", SPAN_ARGS(name), error->text);
}

bool schema_add_set(Schema *schema, Span set, Error *error)
{
    if (!wire_is_whole(set) || !count_of(set, SET_FILE))
        return error_set(error, "it is not a descriptor set, as from "
                                "'protoc --include_imports --descriptor_set_out'");
    for (WireField file; wire_next_of(&set, SET_FILE, &file);)
        if (!schema_add_file(schema, file.bytes, error))
            return false;
    return true;
}
