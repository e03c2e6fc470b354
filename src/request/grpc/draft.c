/* The head of a gRPC call. */
#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protobuf/well_known.h"
#include "request/fields.h"
#include "request/grpc/call.h"
#include "request/input.h"

/* ghz and grpcurl also take a dot before the method's name. */
static char *target_of_option(Span prefix, Span name)
{
    span_take(&name, span_starts_with(name, SPAN("/")));
    prefix.length -= prefix.length && prefix.data[prefix.length - 1] == '/';
    char *target = memory_printf("%.*s/%.*s", SPAN_ARGS(prefix), SPAN_ARGS(name));
    char *typed = target + prefix.length + 1, *dot = strrchr(typed, '.');
    if (dot && !strchr(typed, '/'))
        *dot = '/';
    return target;
}

/* The last two segments of the target. Empty unless they could be a service and a method. */
static Span name_in(const char *target)
{
    const char *last = strrchr(target, '/');
    const char *before = last ? memrchr(target, '/', (size_t)(last - target)) : NULL;
    if (!before || last == before + 1 || !last[1] || strchr(target, '?'))
        return (Span){0};
    for (const char *at = before + 1; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_./", *at))
            return (Span){0};
    return span_of(before + 1);
}

/* Binary metadata may be several values, joined by commas. */
static bool is_base64(Span values)
{
    Buffer bytes = {0};
    bool ok = true;
    while (ok && values.length)
        ok = well_known_parse_base64(span_trim(span_cut(&values, ',')), &bytes);
    buffer_free(&bytes);
    return ok;
}

/* At most eight digits, and a unit. */
static bool is_timeout(Span value)
{
    Span digits = span_take(&value, value.length - 1);
    return digits.length <= 8 && span_to_u64(digits, &(uint64_t){0}) &&
           strchr("HMSmun", *value.data);
}

static bool check_metadata(Field field, Error *error)
{
    Span suffix = field.name;
    span_take(&suffix, suffix.length > 4 ? suffix.length - 4 : 0);
    if (field_is(field, "Content-Length") || field_is(field, "Transfer-Encoding"))
        return error_set(error, "a gRPC call takes no %.*s header", SPAN_ARGS(field.name));
    if (field_is(field, "Content-Type") && !span_equal(field.value, SPAN("application/grpc")) &&
        !span_equal(field.value, SPAN("application/grpc+proto")))
        return error_set(error, "a gRPC call is sent as application/grpc: leave out Content-Type");
    if (field_is(field, "grpc-encoding") && !span_equal(field.value, SPAN("identity")))
        return error_set(error, "gRPC requests are not compressed: leave out grpc-encoding");
    if (template_has_placeholder(field.value))
        return true;
    if (field_is(field, "grpc-timeout") && !is_timeout(field.value))
        return error_set(error, "grpc-timeout needs up to 8 digits and a unit, as in 5S or 250m "
                                "(milliseconds)");
    return !span_equal_nocase(suffix, SPAN("-bin")) || is_base64(field.value) ||
           error_set(error, "%.*s is binary metadata, so write its value in base64",
                     SPAN_ARGS(field.name));
}

/* A Content-Type of JSON is about the body as it is typed, and gRPC compresses in its own way. */
static bool keep_metadata(Buffer *fields, Error *error)
{
    Buffer given = *fields;
    *fields = (Buffer){0};
    Span rest = buffer_span(&given);
    bool ok = true;
    for (Field field; ok && fields_next(&rest, &field);) {
        if (field_is(field, "Accept-Encoding") ||
            (field_is(field, "Content-Type") &&
             input_starts_with_nocase(field.value, "application/json")))
            continue;
        ok = check_metadata(field, error);
        fields_add(fields, field.name, field.value);
    }
    buffer_free(&given);
    return ok;
}

static void add_unless_given(Buffer *fields, const char *name, Span value)
{
    if (!fields_find(buffer_span(fields), name).data)
        fields_add(fields, span_of(name), value);
}

bool grpc_adopt_draft(Draft *draft, Buffer *fields, const SourceSpec *spec, Pattern *pattern,
                      Error *error)
{
    if (!spec->grpc_method && !spec->mix_file && !spec->journeys.count)
        return error_set(error, "the method GRPC is for .http files; for one call, use --grpc");
    GrpcCall *call = pattern->grpc = memory_new(1, sizeof *call);
    call->target = spec->grpc_method ? target_of_option(draft->target, span_of(spec->grpc_method))
                                     : span_copy(draft->target);
    call->name = name_in(call->target);
    if (!call->name.length)
        return error_set(error, spec->grpc_method
                                    ? "--grpc needs package.Service/Method, and a URL with no query"
                                    : "the URL of a gRPC call ends in /package.Service/Method");
    draft->method = SPAN("POST");
    draft->target = span_of(call->target);

    if (!keep_metadata(fields, error))
        return false;
    add_unless_given(fields, "Content-Type", SPAN("application/grpc"));
    add_unless_given(fields, "TE", SPAN("trailers"));
    if (spec->compressed)
        add_unless_given(fields, "grpc-accept-encoding", SPAN("gzip,deflate,zstd"));
    return true;
}
