/* Set-Cookie fields. Each line is a host, a target and a field's value, parted by spaces. */
#include <stdlib.h>

#include "request/client/jar.h"
#include "request/fields.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Jar jar = {0};
    Buffer sent = {0};
    int64_t unix_ms = INT64_C(1800000000000);
    for (Span rest = {(const char *)data, size}; rest.length; unix_ms += 700) {
        Span line = span_cut(&rest, '\n'), host = span_cut(&line, ' ');
        Span target = span_cut(&line, ' ');
        JarVisit visit = jar_visit(host, target, line.length % 2, unix_ms);
        jar_set(&jar, &visit, line);
        sent.length = 0;
        jar_append(&jar, &visit, SPAN("own=1"), &sent);
        if (!fields_is_one_line(buffer_span(&sent)) ||
            sent.length > JAR_MAX_BYTES + 2 * JAR_MAX_COOKIES)
            abort();
    }
    buffer_free(&sent);
    jar_clear(&jar);
    return 0;
}
