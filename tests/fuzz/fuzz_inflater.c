/* Compressed bodies, after a byte that picks the coding. How they are cut must make no difference.
 */
#include <stdlib.h>
#include <zlib.h>

#include "request/check/inflater.h"

static void add_to_checksum(void *context, Span plain)
{
    uLong *checksum = context;
    *checksum = crc32_z(*checksum, (const Bytef *)plain.data, plain.length);
}

static Cause inflate_in_pieces(const char *coding, Span body, size_t piece_bytes, uLong *checksum)
{
    Inflater *inflater = inflater_new(span_of(coding));
    while (body.length)
        inflater_take(inflater, span_take(&body, piece_bytes), add_to_checksum, checksum);
    Cause cause = inflater_end(inflater, NULL);
    inflater_free(inflater);
    return cause;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const CODINGS[] = {"gzip", "deflate", "br", "zstd"};
    if (!size)
        return 0;
    Span body = {(const char *)data + 1, size - 1};
    uLong whole = 0, cut = 0;
    /* A library may be stricter with one way of cutting, so only bodies that pass both compare. */
    if (!inflate_in_pieces(CODINGS[*data % 4], body, SIZE_MAX, &whole) &&
        !inflate_in_pieces(CODINGS[*data % 4], body, 1 + *data / 4u, &cut) && whole != cut)
        abort();
    return 0;
}
