/* The input is tried as base64, and as the bytes inside the zlib stream, whose checksum would hide
 * them. */
#include <openssl/evp.h>
#include <stdlib.h>
#include <zlib.h>

#include "result/histogram.h"

enum { MAX_BYTES = 4096 };

static void decode(Span base64)
{
    Histogram first = {0}, second = {0};
    Error error;
    if (histogram_decode(&first, base64, &error)) {
        char *again = histogram_encode(&first);
        Summary summary = histogram_summary(&first);
        if (!histogram_decode(&second, span_of(again), &error) || second.total != first.total ||
            summary.min > summary.p50 || summary.p50 > summary.max)
            abort();
        free(again);
    }
    histogram_free(&first);
    histogram_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    decode((Span){(const char *)data, size});
    static unsigned char packed[2 * MAX_BYTES] = {0x1c, 0x84, 0x93, 0x14}, text[3 * MAX_BYTES];
    uLongf packed_bytes = sizeof packed - 8;
    if (size <= MAX_BYTES &&
        compress2(packed + 8, &packed_bytes, data, size, Z_NO_COMPRESSION) == Z_OK)
        decode((Span){(char *)text, (size_t)EVP_EncodeBlock(text, packed, (int)packed_bytes + 8)});
    return 0;
}
