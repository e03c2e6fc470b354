#include "request/check/inflater.h"

#include <brotli/decode.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/bounds.h"
#include "base/memory.h"

enum {
    PIECE_BYTES = 32 * 1024,
    ZSTD_WINDOW_LOG = 23, /* RFC 9659 limits the window to 8 MiB in HTTP */
};

typedef enum { CODING_GZIP, CODING_DEFLATE, CODING_BROTLI, CODING_ZSTD, CODING_OTHER } Coding;

typedef enum {
    STATE_INSIDE, /* more must come */
    STATE_WHOLE,  /* the body may end here */
    STATE_CORRUPT,
    STATE_TOO_LARGE,
} State;

struct Inflater {
    Coding coding;
    State state;
    uint64_t taken_bytes, given_bytes;
    z_stream zlib;
    BrotliDecoderState *brotli;
    ZSTD_DCtx *zstd;
};

static Coding coding_of(Span name)
{
    static const struct {
        const char *name;
        Coding coding;
    } NAMES[] = {{"gzip", CODING_GZIP},
                 {"x-gzip", CODING_GZIP},
                 {"deflate", CODING_DEFLATE},
                 {"br", CODING_BROTLI},
                 {"zstd", CODING_ZSTD}};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (span_equal_nocase(name, span_of(NAMES[i].name)))
            return NAMES[i].coding;
    return CODING_OTHER;
}

Inflater *inflater_new(Span codings)
{
    Inflater *inflater = NULL;
    while (codings.length) {
        Span name = span_trim(span_cut(&codings, ','));
        if (!name.length || span_equal_nocase(name, SPAN("identity")))
            continue;
        Coding coding = inflater ? CODING_OTHER : coding_of(name);
        if (!inflater)
            inflater = memory_new(1, sizeof *inflater);
        inflater->coding = coding;
    }
    return inflater;
}

void inflater_free(Inflater *inflater)
{
    if (!inflater)
        return;
    inflateEnd(&inflater->zlib);
    BrotliDecoderDestroyInstance(inflater->brotli);
    ZSTD_freeDCtx(inflater->zstd);
    free(inflater);
}

/*
 * "deflate" should have zlib's wrapper, but some servers leave it out, and clients accept that. The
 * wrapper's first byte names method 8, which no encoder's bare stream begins with.
 */
static int zlib_window_bits(Coding coding, char first_byte)
{
    if (coding == CODING_GZIP)
        return MAX_WBITS + 16;
    return (first_byte & 0x0f) == Z_DEFLATED ? MAX_WBITS : -MAX_WBITS;
}

static void start(Inflater *inflater, char first_byte)
{
    if (inflater->coding == CODING_BROTLI) {
        inflater->brotli = memory_checked(BrotliDecoderCreateInstance(NULL, NULL, NULL));
    } else if (inflater->coding == CODING_ZSTD) {
        inflater->zstd = memory_checked(ZSTD_createDCtx());
        ZSTD_DCtx_setParameter(inflater->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
    } else if (inflater->coding == CODING_OTHER) {
        inflater->state = STATE_CORRUPT;
    } else {
        inflateInit2(&inflater->zlib, zlib_window_bits(inflater->coding, first_byte));
        memory_checked(inflater->zlib.state);
    }
}

/* Each of these three takes what it can from `*in`, and fills up to PIECE_BYTES of `out`. */

static State step_zlib(Inflater *inflater, Span *in, char *out, size_t *out_bytes)
{
    z_stream *stream = &inflater->zlib;
    if (inflater->state == STATE_WHOLE) /* gzip allows one member after another */
        inflateReset(stream);
    stream->next_in = (const Bytef *)in->data;
    stream->avail_in = (uInt)min_u64(in->length, UINT32_MAX);
    stream->next_out = (Bytef *)out;
    stream->avail_out = PIECE_BYTES;
    int status = inflate(stream, Z_NO_FLUSH);
    span_take(in, (size_t)((const char *)stream->next_in - in->data));
    *out_bytes = PIECE_BYTES - stream->avail_out;
    if (status == Z_STREAM_END)
        return STATE_WHOLE;
    return status == Z_OK || status == Z_BUF_ERROR ? STATE_INSIDE : STATE_CORRUPT;
}

static State step_brotli(Inflater *inflater, Span *in, char *out, size_t *out_bytes)
{
    const uint8_t *next_in = (const uint8_t *)in->data;
    uint8_t *next_out = (uint8_t *)out;
    size_t left = in->length, room = PIECE_BYTES;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(inflater->brotli, &left, &next_in, &room, &next_out, NULL);
    span_take(in, in->length - left);
    *out_bytes = PIECE_BYTES - room;
    if (result == BROTLI_DECODER_RESULT_SUCCESS)
        return left ? STATE_CORRUPT : STATE_WHOLE;
    return result == BROTLI_DECODER_RESULT_ERROR ? STATE_CORRUPT : STATE_INSIDE;
}

static State step_zstd(Inflater *inflater, Span *in, char *out, size_t *out_bytes)
{
    ZSTD_inBuffer input = {in->data, in->length, 0};
    ZSTD_outBuffer output = {out, PIECE_BYTES, 0};
    size_t result = ZSTD_decompressStream(inflater->zstd, &output, &input);
    span_take(in, input.pos);
    *out_bytes = output.pos;
    if (ZSTD_isError(result))
        return STATE_CORRUPT;
    return result ? STATE_INSIDE : STATE_WHOLE;
}

static State step(Inflater *inflater, Span *in, char *out, size_t *out_bytes)
{
    if (inflater->brotli)
        return step_brotli(inflater, in, out, out_bytes);
    return (inflater->zstd ? step_zstd : step_zlib)(inflater, in, out, out_bytes);
}

void inflater_take(Inflater *inflater, Span bytes, void (*take)(void *context, Span plain),
                   void *context)
{
    if (bytes.length && !inflater->taken_bytes)
        start(inflater, *bytes.data);
    inflater->taken_bytes += bytes.length;
    uint64_t limit_bytes = max_u64(INFLATER_FREE_BYTES, inflater->taken_bytes * INFLATER_MAX_RATIO);
    char piece[PIECE_BYTES];
    /* A decoder that has filled the piece may hold more, even when it has taken all the input. */
    for (size_t filled = 0;
         !inflater_has_failed(inflater) &&
         (bytes.length || (filled == PIECE_BYTES && inflater->state == STATE_INSIDE));) {
        inflater->state = step(inflater, &bytes, piece, &filled);
        inflater->given_bytes += filled;
        if (inflater->given_bytes > limit_bytes)
            inflater->state = STATE_TOO_LARGE;
        else if (filled)
            take(context, (Span){piece, filled});
    }
}

bool inflater_has_failed(const Inflater *inflater)
{
    return inflater->state > STATE_WHOLE;
}

Cause inflater_end(const Inflater *inflater, Error *why)
{
    if (inflater->state == STATE_WHOLE || !inflater->taken_bytes)
        return CAUSE_NONE;
    const char *words = "the compressed body is cut short";
    if (inflater->state == STATE_TOO_LARGE)
        words = "the body inflates past the limit of 16 MiB and 100 times its size";
    else if (inflater->coding == CODING_OTHER)
        words = "the body cannot be checked, since its Content-Encoding is not one of gzip, "
                "deflate, br and zstd";
    else if (inflater->state == STATE_CORRUPT)
        words = "the compressed body is corrupt";
    if (why)
        error_format(why, "%s", words);
    return inflater->state == STATE_TOO_LARGE ? CAUSE_TOO_LARGE : CAUSE_MISMATCH;
}
