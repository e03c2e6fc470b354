/* HdrHistogram's V2 interchange format: zig-zag varints, in a zlib stream, in base64. */
#include <endian.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "result/histogram.h"

enum {
    PLAIN_COOKIE = 0x1c849313,
    COMPRESSED_COOKIE = 0x1c849314,
    FIGURES = 3,
    VARINT_MAX_BYTES = 9,
    /* zlib's defaults clear 256 KiB at each start, while a worker may be waiting for this CPU. */
    WINDOW_BITS = 11,
    MEMORY_LEVEL = 4,
};

/* Readers size their arrays by this, so it is the same for all but the longest runs. */
#define HOUR_US UINT64_C(3600000000)
#define DOUBLE_ONE_BITS UINT64_C(0x3ff0000000000000)

/* Both headers are big-endian. */
typedef struct {
    uint32_t cookie, payload_bytes;
} Envelope;

typedef struct {
    Envelope envelope;
    uint32_t index_offset, figures;
    uint64_t lowest, highest, conversion_ratio;
} Header;

static void put_varint(Buffer *out, int64_t value)
{
    uint64_t bits = (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
    char *bytes = buffer_reserve(out, VARINT_MAX_BYTES);
    size_t length = 0;
    for (; bits >= 0x80 && length < VARINT_MAX_BYTES - 1; bits >>= 7)
        bytes[length++] = (char)(bits | 0x80);
    bytes[length++] = (char)bits;
    out->length += length;
}

static bool take_varint(Span *in, int64_t *value)
{
    uint64_t bits = 0;
    for (unsigned i = 0; in->length; i++) {
        uint64_t byte = (unsigned char)*span_take(in, 1).data;
        bool is_last = byte < 0x80 || i == VARINT_MAX_BYTES - 1;
        bits |= (is_last ? byte : byte & 0x7f) << 7 * i;
        if (is_last) {
            *value = (int64_t)(bits >> 1) ^ -(int64_t)(bits & 1);
            return true;
        }
    }
    return false;
}

static Buffer encode_plain(const Histogram *histogram)
{
    Buffer plain = {0};
    buffer_reserve(&plain, sizeof(Header));
    plain.length = sizeof(Header);
    int64_t zeros = 0;
    for (uint32_t i = 0; histogram->total && i <= histogram_bucket(histogram->max_us); i++) {
        if (!histogram->counts[i]) {
            zeros++;
            continue;
        }
        if (zeros) /* a negative count stands for a run of empty buckets */
            put_varint(&plain, zeros > 1 ? -zeros : 0);
        put_varint(&plain, (int64_t)histogram->counts[i]);
        zeros = 0;
    }
    if (!histogram->total)
        put_varint(&plain, 0);
    Header header = {
        .envelope = {htobe32(PLAIN_COOKIE), htobe32((uint32_t)(plain.length - sizeof header))},
        .figures = htobe32(FIGURES),
        .lowest = htobe64(1),
        .highest = htobe64(histogram->max_us <= HOUR_US ? HOUR_US : HISTOGRAM_MAX_US),
        .conversion_ratio = htobe64(DOUBLE_ONE_BITS)};
    memcpy(plain.data, &header, sizeof header);
    return plain;
}

char *histogram_encode(const Histogram *histogram)
{
    Buffer plain = encode_plain(histogram);
    z_stream stream = {.next_in = (Bytef *)plain.data, .avail_in = (uInt)plain.length};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        memory_checked(NULL);
    stream.avail_out = (uInt)deflateBound(&stream, plain.length);
    unsigned char *packed = memory_new(sizeof(Envelope) + stream.avail_out, 1);
    stream.next_out = packed + sizeof(Envelope);
    deflate(&stream, Z_FINISH);
    Envelope envelope = {htobe32(COMPRESSED_COOKIE), htobe32((uint32_t)stream.total_out)};
    memcpy(packed, &envelope, sizeof envelope);
    size_t packed_bytes = sizeof envelope + stream.total_out;
    deflateEnd(&stream);

    char *text = memory_new((packed_bytes + 2) / 3 * 4 + 1, 1);
    EVP_EncodeBlock((unsigned char *)text, packed, (int)packed_bytes);
    free(packed);
    buffer_free(&plain);
    return text;
}

/* Inflates no more than the largest histogram takes, whatever the input claims. */
static bool unpack(Span base64, Buffer *plain)
{
    uLongf plain_bytes =
        sizeof(Header) + VARINT_MAX_BYTES * (histogram_bucket(HISTOGRAM_MAX_US) + 1);
    if (!base64.length || base64.length > 2 * plain_bytes)
        return false;
    unsigned char *packed = memory_new(base64.length + sizeof(Envelope), 1);
    int packed_bytes =
        EVP_DecodeBlock(packed, (const unsigned char *)base64.data, (int)base64.length);
    Envelope envelope;
    memcpy(&envelope, packed, sizeof envelope);
    bool unpacked =
        packed_bytes > (int)sizeof envelope && be32toh(envelope.cookie) == COMPRESSED_COOKIE &&
        uncompress((Bytef *)buffer_reserve(plain, plain_bytes), &plain_bytes,
                   packed + sizeof envelope, (uLong)packed_bytes - sizeof envelope) == Z_OK;
    plain->length = unpacked ? plain_bytes : 0;
    free(packed);
    return unpacked;
}

static bool take_header(Span *plain)
{
    Header header;
    if (plain->length < sizeof header)
        return false;
    memcpy(&header, span_take(plain, sizeof header).data, sizeof header);
    return be32toh(header.envelope.cookie) == PLAIN_COOKIE &&
           be32toh(header.envelope.payload_bytes) == plain->length && !header.index_offset &&
           be32toh(header.figures) == FIGURES && be64toh(header.lowest) == 1;
}

/* `room` is the most samples that may be taken. */
static bool take_counts(Span plain, uint64_t room, Histogram *histogram)
{
    const int64_t buckets = histogram_bucket(HISTOGRAM_MAX_US) + 1;
    for (int64_t bucket = 0, count; plain.length; bucket += count < 0 ? -count : 1) {
        if (!take_varint(&plain, &count) || bucket >= buckets || count < -buckets ||
            (count > 0 && (uint64_t)count > room - histogram->total))
            return false;
        if (count > 0)
            histogram_record(histogram, histogram_bucket_low_us((uint32_t)bucket), (uint64_t)count);
    }
    histogram->max_us = histogram_bucket_high_us(histogram_bucket(histogram->max_us));
    return true;
}

bool histogram_decode(Histogram *sum, Span base64, Error *error)
{
    Buffer bytes = {0};
    Histogram part = {0};
    bool decoded = unpack(base64, &bytes);
    Span plain = buffer_span(&bytes);
    decoded = decoded && take_header(&plain) && take_counts(plain, INT64_MAX - sum->total, &part);
    if (decoded)
        histogram_add(sum, &part);
    histogram_free(&part);
    buffer_free(&bytes);
    return decoded || error_set(error, "not a compressed HdrHistogram of three figures");
}
