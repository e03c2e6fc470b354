/* A HAR file or a curl command: whatever is imported, the file's reader must take, step for step.
 */
#include "request/import/import.h"
#include "source_fuzz.h"

static void read_back(const Import *import)
{
    Buffer text = {0}, needed = {0};
    import_write(import, true, &text, &needed);
    MemoryFile file = memory_file(text.data, text.length);
    const Recorded *first = &import->steps[0].request;
    buffer_printf(&needed, "%s://%.*s", first->is_tls ? "https" : "http",
                  SPAN_ARGS(buffer_span(&first->host)));
    Url url;
    Error error;
    if (!url_parse(needed.data, &url, &error))
        abort();
    const char *path = file.path;
    Source *source = source_open(&(SourceSpec){.url = &url, .journeys = {&path, 1}}, &error);
    if (!source && !strstr(error.text, "limit")) {
        fprintf(stderr, "%s\n%s", error.text, buffer_text(&text));
        abort();
    }
    source_close(source);
    url_free(&url);
    close(file.fd);
    buffer_free(&text);
    buffer_free(&needed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Import import = {0};
    Error error;
    MemoryFile file = memory_file(data, size);
    if (size && *data == '{' ? import_har(&import, file.path, (Strings){0}, &error)
                             : import_curl(&import, (Span){(const char *)data, size}, &error))
        read_back(&import);
    import_free(&import);
    close(file.fd);
    return 0;
}
