/* The masks, which --debug applies to whatever a server sends. */
#include "request/credentials.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Span text = {(const char *)data, size};
    Buffer out = {0};
    credentials_mask_head(&out, text);
    credentials_mask_body(&out, text);
    buffer_free(&out);
    return 0;
}
