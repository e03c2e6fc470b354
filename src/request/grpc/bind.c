/* Joining each call to its method's descriptor. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "protobuf/protoc.h"
#include "request/fields.h"
#include "request/grpc/body.h"
#include "request/input.h"

enum { LISTED_MAX_BYTES = 300, TIMEOUT_MAX_COUNT = 99999999, DEADLINE_MARGIN_NS = 20 * NS_PER_MS };

bool grpc_blame(const Pattern *pattern, Error *error)
{
    return pattern->path ? input_blame(pattern->path, pattern->line, error)
                         : error_set(error, "--grpc: %s", error->text);
}

static Span service_of(Span method_name)
{
    return span_cut(&method_name, '/');
}

/* Lists the methods of the service that was named, or those of all if there is no such service. */
static bool fail_on_method(const Schema *schema, Span name, Error *error)
{
    size_t count, left_out = 0;
    const ProtoMethod *methods = schema_methods(schema, &count);
    Span service = service_of(name), last_service = {0};
    bool knows_service = false;
    for (size_t i = 0; i < count; i++)
        knows_service |= span_equal(service_of(methods[i].name), service);
    Buffer list = {0};
    for (size_t i = 0; i < count; i++) {
        Span method = methods[i].name, owner = span_cut(&method, '/');
        if (knows_service && !span_equal(owner, service))
            continue;
        if (list.length > LISTED_MAX_BYTES)
            left_out++;
        else if (span_equal(owner, last_service))
            buffer_printf(&list, ", %.*s", SPAN_ARGS(method));
        else
            buffer_printf(&list, "%s%.*s", list.length ? "; " : "", SPAN_ARGS(methods[i].name));
        last_service = owner;
    }
    if (left_out)
        buffer_printf(&list, " and %zu more", left_out);
    error_format(error, "there is no method %.*s; %s%s", SPAN_ARGS(name),
                 count ? "the known ones are " : "no service is defined", buffer_text(&list));
    buffer_free(&list);
    return false;
}

static bool find_message(const Schema *schema, Span name, const ProtoType **type, Error *error)
{
    *type = schema_message(schema, name);
    return *type || error_set(error,
                              "the descriptors lack %.*s; a descriptor set needs protoc's "
                              "--include_imports",
                              SPAN_ARGS(name));
}

/*
 * Tells the server when we will stop waiting, as gRPC's own clients do. Servers keep time coarsely
 * and may give up a little early, so it has a margin: a slow call is then always a timeout, and not
 * now and then a status or a reset. A stream of replies gets no deadline: its timeout bounds only
 * silence.
 */
static void add_deadline(Pattern *pattern, int64_t timeout_ns)
{
    Buffer *head = &pattern->head.text;
    Span fields = buffer_span(head);
    span_cut(&fields, '\n');
    if (!timeout_ns || pattern->grpc->server_streams || fields_find(fields, "grpc-timeout").data)
        return;
    timeout_ns += DEADLINE_MARGIN_NS;
    bool fits_ms = timeout_ns / NS_PER_MS < TIMEOUT_MAX_COUNT;
    int64_t unit_ns = fits_ms ? NS_PER_MS : NS_PER_S;
    head->length -= SPAN("\r\n").length;
    buffer_printf(head, "grpc-timeout: %" PRId64 "%c\r\n\r\n", (timeout_ns + unit_ns - 1) / unit_ns,
                  fits_ms ? 'm' : 'S');
    pattern_finish(pattern);
}

bool grpc_bind(const Catalog *catalog, Pattern *pattern, const Schema *schema, Buffer *missing_type,
               Error *error)
{
    GrpcCall *call = pattern->grpc;
    const ProtoMethod *method = schema_method(schema, call->name);
    if (!method)
        return fail_on_method(schema, call->name, error);
    call->schema = schema;
    call->client_streams = method->client_streams;
    call->server_streams = pattern->request.streams_reply = method->server_streams;
    add_deadline(pattern, catalog->spec->timeout_ns);
    return find_message(schema, method->input_name, &call->input, error) &&
           find_message(schema, method->output_name, &call->output, error) &&
           grpc_prepare_body(catalog, pattern, missing_type, error);
}

static bool add_file(Schema *schema, const char *path, const Strings *import_paths, Error *error)
{
    Buffer set = {0};
    bool ok =
        (import_paths ? protoc_compile(path, import_paths->items, import_paths->count, &set, error)
                      : file_read(path, SCHEMA_MAX_BYTES, &set, error)) &&
        (schema_add_set(schema, buffer_span(&set), error) ||
         error_set(error, "%s: %s", path, error->text));
    buffer_free(&set);
    return ok || error_set(error, "%s: %s", import_paths ? "--proto" : "--protoset", error->text);
}

static bool read_files(Schema *schema, const SourceSpec *spec, Error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < spec->protos.count; i++)
        ok = add_file(schema, spec->protos.items[i], &spec->import_paths, error);
    for (size_t i = 0; ok && i < spec->protosets.count; i++)
        ok = add_file(schema, spec->protosets.items[i], NULL, error);
    schema_link(schema);
    return ok;
}

uint16_t grpc_origins(const Catalog *catalog)
{
    uint16_t origins = 0;
    for (size_t i = 0; i < catalog->pattern_count; i++)
        if (catalog->patterns[i].grpc)
            origins |= (uint16_t)(1U << catalog->patterns[i].request.origin);
    return origins;
}

bool grpc_open(Catalog *catalog, Error *error)
{
    const SourceSpec *spec = catalog->spec;
    bool has_files = spec->protos.count || spec->protosets.count;
    if (spec->import_paths.count && !spec->protos.count)
        return error_set(error, "--import-path needs --proto");
    if (!grpc_origins(catalog))
        return !has_files || error_set(error, "%s needs --grpc, or a GRPC request in a .http file",
                                       spec->protos.count ? "--proto" : "--protoset");
    for (const Pattern *pattern = catalog->patterns;
         pattern < catalog->patterns + catalog->pattern_count; pattern++) {
        if (pattern->grpc && (pattern->expectation.echo || spec->expect_echo)) {
            error_format(error, "%s cannot check a gRPC call: check its JSON instead",
                         spec->expect_echo ? "--expect-echo" : "@expect echo");
            return grpc_blame(pattern, error);
        }
    }
    catalog->schemas = memory_new(SOURCE_MAX_ORIGINS, sizeof *catalog->schemas);
    if (!has_files)
        return true;
    if (!read_files(catalog->schemas, spec, error))
        return false;
    for (size_t i = 0; i < catalog->pattern_count; i++) {
        Pattern *pattern = &catalog->patterns[i];
        if (pattern->grpc && !grpc_bind(catalog, pattern, catalog->schemas, NULL, error))
            return grpc_blame(pattern, error);
    }
    return true;
}

void grpc_free(Catalog *catalog)
{
    for (size_t i = 0; i < catalog->pattern_count; i++) {
        GrpcCall *call = catalog->patterns[i].grpc;
        if (!call)
            continue;
        buffer_free(&call->encoded);
        buffer_free(&call->outline);
        protobuf_memo_free(&call->memo);
        free(call->target);
        free(call);
    }
    for (size_t i = 0; catalog->schemas && i < SOURCE_MAX_ORIGINS; i++)
        schema_free(&catalog->schemas[i]);
    free(catalog->schemas);
}
