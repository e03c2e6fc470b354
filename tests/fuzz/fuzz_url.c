/* URLs, as typed on the command line. */
#include "source_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = span_copy((Span){(const char *)data, size});
    Url url;
    Error error;
    if (url_parse(text, &url, &error))
        exercise((SourceSpec){.url = &url});
    url_free(&url);
    free(text);
    return 0;
}
