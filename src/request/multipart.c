/* -F: a multipart/form-data body, from fields in curl's notation. */
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "request/catalog.h"
#include "request/fields.h"
#include "request/input.h"

/* It is the same in every run, so that the load's fingerprint is. */
#define BOUNDARY "------------------------tactus5f0c9e2b7d41a836"

typedef struct {
    Span name, value, type, file_name;
    char source; /* '@' uploads a file, '<' takes the text from one, and 0 is text */
} Part;

static const char *type_of_file(Span name)
{
    static const char *const TYPES[][2] = {{"gif", "image/gif"},       {"jpg", "image/jpeg"},
                                           {"jpeg", "image/jpeg"},     {"png", "image/png"},
                                           {"svg", "image/svg+xml"},   {"txt", "text/plain"},
                                           {"htm", "text/html"},       {"html", "text/html"},
                                           {"pdf", "application/pdf"}, {"xml", "application/xml"}};
    Span ending = input_holds(name, '.') ? span_after_last(name, '.') : (Span){0};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (span_equal_nocase(ending, span_of(TYPES[i][0])))
            return TYPES[i][1];
    return "application/octet-stream";
}

/* Takes the text up to the next ";type=" or ";filename=". Any other semicolon is a part of it. */
static Span take_value(Span *rest)
{
    Span after = *rest;
    bool is_quoted = span_starts_with(after, SPAN("\"")) && span_take(&after, 1).length &&
                     input_holds(after, '"');
    Span quoted = is_quoted ? span_cut(&after, '"') : (Span){0};
    if (is_quoted && (!after.length || *after.data == ';')) {
        *rest = after;
        return quoted;
    }
    for (after = *rest; input_take_until(&after, ";"), after.length; span_take(&after, 1)) {
        Span key = span_trim((Span){after.data + 1, after.length - 1});
        if (input_starts_with_nocase(key, "type=") || input_starts_with_nocase(key, "filename="))
            break;
    }
    return span_take(rest, rest->length - after.length);
}

static bool parse_part(Span typed, Part *part, Error *error)
{
    if (!input_holds(typed, '=') || *typed.data == '=')
        return error_set(error, "write name=VALUE or name=@FILE");
    *part = (Part){.name = span_cut(&typed, '=')};
    if (typed.length && input_is_one_of(*typed.data, "@<"))
        part->source = *span_take(&typed, 1).data;
    part->value = take_value(&typed);
    if (part->source == '@')
        part->file_name = span_after_last(part->value, '/');
    while (span_take(&typed, 1).length) {
        Span key = span_trim(span_cut(&typed, '='));
        if (!span_equal_nocase(key, SPAN("type")) && !span_equal_nocase(key, SPAN("filename")))
            return error_set(error, "only ;type= and ;filename= can follow the value of %.*s",
                             SPAN_ARGS(part->name));
        *(key.length == strlen("type") ? &part->type : &part->file_name) = take_value(&typed);
    }
    if (part->source == '@' && !part->type.length)
        part->type = span_of(type_of_file(part->file_name));
    return fields_is_one_line(part->type) ||
           error_set(error, "the type of %.*s holds a line break", SPAN_ARGS(part->name));
}

static void append_head(Buffer *body, const Part *part)
{
    buffer_append(body, SPAN("--" BOUNDARY "\r\nContent-Disposition: form-data; name=\""));
    escape_append(body, part->name, ESCAPE_PART_HEAD);
    if (part->file_name.data) {
        buffer_append(body, SPAN("\"; filename=\""));
        escape_append(body, part->file_name, ESCAPE_PART_HEAD);
    }
    buffer_append(body, SPAN("\"\r\n"));
    if (part->type.length)
        fields_add(body, SPAN("Content-Type"), part->type);
    buffer_append(body, SPAN("\r\n"));
}

static bool append_part(Buffer *body, const Part *part, Error *error)
{
    append_head(body, part);
    size_t start = body->length;
    char *path = span_copy(part->value);
    buffer_append(body, part->source ? SPAN("") : part->value);
    bool ok = !part->source || file_read(path, SOURCE_MAX_BODY_BYTES, body, error);
    free(path);
    if (ok && memmem(body->data + start, body->length - start, BOUNDARY, strlen(BOUNDARY)))
        return error_set(error, "the value of %.*s holds the body's boundary: send it with --body",
                         SPAN_ARGS(part->name));
    buffer_append(body, SPAN("\r\n"));
    return ok && (body->length <= SOURCE_MAX_BODY_BYTES ||
                  error_set(error, "the body is larger than the limit of 1 GiB"));
}

bool multipart_build(const Catalog *catalog, Draft *draft, Error *error)
{
    Span type = fields_find(buffer_span(&catalog->fields), "Content-Type");
    if (type.data && (!input_starts_with_nocase(type, "multipart/") ||
                      fields_parameter(type, "boundary").length))
        return error_set(error,
                         "a Content-Type header must be of a multipart type, and have no boundary");
    type = type.data ? type : SPAN("multipart/form-data");
    buffer_printf(&draft->fields, "Content-Type: %.*s; boundary=" BOUNDARY "\r\n", SPAN_ARGS(type));
    if (draft->origin) { /* standard input can be read only once */
        buffer_append(&draft->body, buffer_span(&catalog->patterns[0].body.text));
        return true;
    }
    for (size_t i = 0; i < catalog->spec->form.count; i++) {
        Part part;
        if (!parse_part(span_of(catalog->spec->form.items[i]), &part, error) ||
            !append_part(&draft->body, &part, error))
            return false;
    }
    buffer_append(&draft->body, SPAN("--" BOUNDARY "--\r\n"));
    return template_check(buffer_span(&draft->body), &catalog->scope, &(size_t){0}, error);
}
