#include "../support/http1_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size)
        http1_fuzz(false, data[0], (Span){(const char *)data + 1, size - 1});
    return 0;
}
