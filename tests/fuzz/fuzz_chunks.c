#include "../support/http1_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int is_request = 0; size && is_request < 2; is_request++) {
        Buffer input = {0};
        buffer_printf(&input, "%s\r\nTransfer-Encoding: chunked\r\n\r\n",
                      is_request ? "PUT / HTTP/1.1" : "HTTP/1.1 200");
        buffer_append(&input, (Span){(const char *)data + 1, size - 1});
        http1_fuzz(is_request, data[0], buffer_span(&input));
        buffer_free(&input);
    }
    return 0;
}
