/* Placeholders, in a body. */
#include "source_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Span rows = SPAN("a,b c\n1,\"x\"\"y\"\n,z\n");
    MemoryFile csv = memory_file(rows.data, rows.length), file = memory_file(data, size);
    char body[40];
    snprintf(body, sizeof body, "@%s", file.path);
    exercise((SourceSpec){.body = body});
    exercise((SourceSpec){.body = body, .data_file = csv.path});
    close(csv.fd);
    close(file.fd);
    return 0;
}
