/*
 * Errors of the JSON mapping, for this folder. One begins as ": what is wrong", and gets the path
 * to its value a step at a time as the calls return.
 */
#pragma once

#include "protobuf/schema.h"

/* Puts a step of a path, such as ".name", before an error's text if there is room. Gives false. */
bool fault_add_step(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* False, with an error, if the field is of a message or an enum that the schema lacks. */
static inline bool fault_check_type(const ProtoField *field, Error *error)
{
    bool is_named =
        field->kind == PROTO_MESSAGE || field->kind == PROTO_GROUP || field->kind == PROTO_ENUM;
    return !is_named || field->type ||
           error_set(error,
                     ": the descriptors lack its type, %.*s; a descriptor set needs protoc's "
                     "--include_imports",
                     SPAN_ARGS(field->type_name));
}
