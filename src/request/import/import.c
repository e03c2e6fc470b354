#include "request/import/import.h"

#include <stdlib.h>

#include "base/memory.h"
#include "request/input.h"

/* The editors give some words that could be methods another meaning. */
static bool is_plain_method(Span method)
{
    static const char *const RESERVED[] = {"GRPC", "GRAPHQL", "WEBSOCKET", "CURL", "CONNECT"};
    for (size_t i = 0; i < COUNT_OF(RESERVED); i++)
        if (span_equal(method, span_of(RESERVED[i])))
            return false;
    for (size_t i = 0; i < method.length; i++)
        if (method.data[i] < 'A' || method.data[i] > 'Z')
            return false;
    return true;
}

static bool is_plain_host(Span host)
{
    char *text = memory_printf("http://%.*s", SPAN_ARGS(host));
    Url url;
    bool is_plain = !strpbrk(text, "{}\\") && url_parse(text, &url, &(Error){0});
    if (is_plain)
        url_free(&url);
    free(text);
    return is_plain;
}

bool import_add(Import *import, ImportedStep *step, Error *error)
{
    const Recorded *request = &step->request;
    if (!is_plain_method(buffer_span(&request->method)) ||
        !is_plain_host(buffer_span(&request->host))) {
        import->facts.skipped[SKIP_UNREADABLE]++;
        return true;
    }
    if (import->count == IMPORT_MAX_STEPS)
        return error_set(error, "there are more than the limit of %d requests", IMPORT_MAX_STEPS);
    step->order = import->count;
    import->steps = input_grow(import->steps, import->count, sizeof *step);
    import->steps[import->count++] = *step;
    step->request = (Recorded){0};
    return true;
}

void import_free(Import *import)
{
    for (size_t i = 0; i < import->count; i++)
        recorded_free(&import->steps[i].request);
    free(import->steps);
}
