#include "proto/websocket.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

enum {
    FINAL_BIT = 0x80, /* of a header's first byte */
    RESERVED_BITS = 0x70,
    OPCODE_BITS = 0x0f,
    MASKED_BIT = 0x80, /* of its second */
    LENGTH_BITS = 0x7f,
    LENGTH_IN_2_BYTES = 126,
    LENGTH_IN_8_BYTES = 127,
};

/* The widest register that every x86-64 and arm64 has. */
typedef uint32_t Block __attribute__((vector_size(16)));

/* Writing */

static size_t extended_length_bytes(uint64_t length)
{
    return length < LENGTH_IN_2_BYTES ? 0 : length <= UINT16_MAX ? 2 : 8;
}

size_t websocket_header_length(const WebsocketFrame *frame)
{
    return 2 + extended_length_bytes(frame->length) + (frame->masked ? WEBSOCKET_MASK_BYTES : 0);
}

char *websocket_write_header(char *out, const WebsocketFrame *frame)
{
    size_t extended = extended_length_bytes(frame->length);
    uint64_t length = !extended       ? frame->length
                      : extended == 2 ? LENGTH_IN_2_BYTES
                                      : LENGTH_IN_8_BYTES;
    *out++ = (char)(frame->opcode | (frame->final ? FINAL_BIT : 0));
    *out++ = (char)(length | (frame->masked ? MASKED_BIT : 0));
    while (extended--)
        *out++ = (char)(frame->length >> (8 * extended));
    return frame->masked ? mempcpy(out, frame->mask, sizeof frame->mask) : out;
}

void websocket_mask(char *out, Span bytes, const WebsocketFrame *frame, uint64_t offset)
{
    uint8_t mask[WEBSOCKET_MASK_BYTES];
    for (size_t i = 0; i < sizeof mask; i++)
        mask[i] = frame->mask[(offset + i) % sizeof mask];
    uint32_t word;
    memcpy(&word, mask, sizeof word);
    size_t done = 0;
#pragma GCC unroll 4
    for (Block block; done + sizeof block <= bytes.length; done += sizeof block) {
        memcpy(&block, bytes.data + done, sizeof block);
        block ^= word;
        memcpy(out + done, &block, sizeof block);
    }
    for (; done < bytes.length; done++)
        out[done] = (char)(bytes.data[done] ^ mask[done % sizeof mask]);
}

Span websocket_close_payload(char room[static 2], uint16_t code)
{
    room[0] = (char)(code >> 8);
    room[1] = (char)code;
    return (Span){room, code == WEBSOCKET_CODE_NONE ? 0 : 2};
}

WebsocketAccept websocket_accept(const char key[static WEBSOCKET_KEY_LENGTH])
{
    static const char GUID[] = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    unsigned char joined[WEBSOCKET_KEY_LENGTH + sizeof GUID - 1], digest[SHA_DIGEST_LENGTH];
    memcpy(mempcpy(joined, key, WEBSOCKET_KEY_LENGTH), GUID, sizeof GUID - 1);
    SHA1(joined, sizeof joined, digest);
    WebsocketAccept accept;
    EVP_EncodeBlock((unsigned char *)accept.text, digest, sizeof digest);
    return accept;
}

/* UTF-8, checked as it streams (RFC 3629, section 4) */

static size_t skip_ascii(Span text, size_t at)
{
    for (uint64_t words[4]; at + sizeof words <= text.length; at += sizeof words) {
        memcpy(words, text.data + at, sizeof words);
        if ((words[0] | words[1] | words[2] | words[3]) & UINT64_C(0x8080808080808080))
            break;
    }
    while (at < text.length && (uint8_t)text.data[at] < 0x80)
        at++;
    return at;
}

static bool utf8_continues(WebsocketUtf8 *state, Span text)
{
    WebsocketUtf8 now = *state;
    for (size_t at = 0; (at = now.missing ? at : skip_ascii(text, at)) < text.length; at++) {
        uint8_t byte = (uint8_t)text.data[at];
        if (now.missing) {
            if (byte < now.low || byte > now.high)
                return false;
            now = (WebsocketUtf8){now.missing - 1, 0x80, 0xbf};
        } else {
            if (byte < 0xc2 || byte > 0xf4)
                return false;
            /* The narrower ranges keep out overlong forms, surrogates and all past U+10FFFF. */
            now.missing = byte < 0xe0 ? 1 : byte < 0xf0 ? 2 : 3;
            now.low = byte == 0xe0 ? 0xa0 : byte == 0xf0 ? 0x90 : 0x80;
            now.high = byte == 0xed ? 0x9f : byte == 0xf4 ? 0x8f : 0xbf;
        }
    }
    *state = now;
    return true;
}

/* Scanning */

static WebsocketKind malformed(WebsocketEvent *event, uint16_t code, const char *why)
{
    *event = (WebsocketEvent){.bytes = span_of(why), .code = code};
    return WEBSOCKET_MALFORMED;
}

static size_t announced_length_bytes(uint8_t second_byte)
{
    unsigned length = second_byte & LENGTH_BITS;
    return length == LENGTH_IN_8_BYTES ? 8 : length == LENGTH_IN_2_BYTES ? 2 : 0;
}

/* The length of the header that begins with these bytes, as far as they tell. */
static size_t header_needs(Span start)
{
    if (start.length < 2)
        return 2;
    uint8_t second = (uint8_t)start.data[1];
    return 2 + announced_length_bytes(second) + (second & MASKED_BIT ? WEBSOCKET_MASK_BYTES : 0);
}

/* A whole header, or NULL when the input ends first. */
static const uint8_t *take_header(WebsocketScanner *scanner, Span *input)
{
    size_t needed = header_needs(*input);
    if (!scanner->held_bytes && input->length >= needed)
        return (const uint8_t *)span_take(input, needed).data;
    while (input->length) {
        scanner->held[scanner->held_bytes++] = *span_take(input, 1).data;
        if (scanner->held_bytes == header_needs((Span){scanner->held, scanner->held_bytes})) {
            scanner->held_bytes = 0;
            return (const uint8_t *)scanner->held;
        }
    }
    return NULL;
}

static bool is_control(const WebsocketFrame *frame)
{
    return frame->opcode >= WEBSOCKET_OP_CLOSE;
}

/* Sets the scanner's frame. Gives what is wrong with it, or NULL. */
static const char *read_header(WebsocketScanner *scanner, const uint8_t *header)
{
    WebsocketFrame *frame = &scanner->frame;
    size_t extended = announced_length_bytes(header[1]);
    *frame = (WebsocketFrame){.length = extended ? 0 : header[1] & LENGTH_BITS,
                              .opcode = (WebsocketOpcode)(header[0] & OPCODE_BITS),
                              .final = (header[0] & FINAL_BIT) != 0,
                              .masked = (header[1] & MASKED_BIT) != 0};
    for (size_t i = 0; i < extended; i++)
        frame->length = frame->length << 8 | header[2 + i];
    if (frame->masked)
        memcpy(frame->mask, header + 2 + extended, sizeof frame->mask);

    if (header[0] & RESERVED_BITS)
        return "a frame with a reserved bit set";
    if (frame->opcode > (is_control(frame) ? WEBSOCKET_OP_PONG : WEBSOCKET_OP_BINARY))
        return "a frame with an unknown opcode";
    if (frame->masked != scanner->scans_client)
        return frame->masked ? "a masked frame from a server" : "a client's frame without a mask";
    if (extended != extended_length_bytes(frame->length))
        return "a frame length that is not in its shortest form";
    if (is_control(frame))
        return !frame->final                                 ? "a control frame in fragments"
               : frame->length > WEBSOCKET_CONTROL_MAX_BYTES ? "a control frame over 125 bytes"
                                                             : NULL;
    if ((frame->opcode == WEBSOCKET_OP_CONTINUATION) != scanner->in_message)
        return scanner->in_message ? "a new message inside another" : "a fragment of no message";
    return NULL;
}

static Span take_payload(WebsocketScanner *scanner, Span *input)
{
    Span bytes = span_take(input, scanner->frame.length - scanner->frame_bytes);
    if (scanner->frame.masked)
        websocket_mask((char *)bytes.data, bytes, &scanner->frame, scanner->frame_bytes);
    scanner->frame_bytes += bytes.length;
    scanner->in_payload = scanner->frame_bytes < scanner->frame.length;
    return bytes;
}

static WebsocketKind scan_data(WebsocketScanner *scanner, Span *input, WebsocketEvent *event)
{
    event->begins_frame = !scanner->frame_bytes;
    event->begins_message = !scanner->in_message;
    if (event->begins_message)
        scanner->is_text = scanner->frame.opcode == WEBSOCKET_OP_TEXT;
    event->bytes = take_payload(scanner, input);
    event->ends_message = scanner->frame.final && !scanner->in_payload;
    scanner->in_message = !event->ends_message;
    scanner->message_bytes = scanner->in_message ? scanner->message_bytes + event->bytes.length : 0;
    if (scanner->is_text && (!utf8_continues(&scanner->utf8, event->bytes) ||
                             (event->ends_message && scanner->utf8.missing)))
        return malformed(event, WEBSOCKET_CODE_NOT_UTF8, "a text message that is not UTF-8");
    return WEBSOCKET_DATA;
}

/* RFC 6455, section 7.4, and the codes up to 1014 that IANA has added. */
static bool may_be_sent(unsigned code)
{
    return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
           (code >= 3000 && code <= 4999);
}

static WebsocketKind read_close(WebsocketEvent *event)
{
    Span code = span_take(&event->bytes, 2);
    event->code = WEBSOCKET_CODE_NONE;
    if (code.length == 2)
        event->code = (uint16_t)((uint8_t)code.data[0] << 8 | (uint8_t)code.data[1]);
    if (code.length && !may_be_sent(event->code))
        return malformed(event, WEBSOCKET_CODE_PROTOCOL_ERROR, "a close frame with a bad code");
    WebsocketUtf8 utf8 = {0};
    if (!utf8_continues(&utf8, event->bytes) || utf8.missing)
        return malformed(event, WEBSOCKET_CODE_NOT_UTF8, "a reason to close that is not UTF-8");
    return WEBSOCKET_CLOSE;
}

/* WEBSOCKET_NEED_MORE here only means that there is no event. */
static WebsocketKind scan_control(WebsocketScanner *scanner, Span *input, WebsocketEvent *event)
{
    char *place = scanner->held + scanner->frame_bytes;
    Span bytes = take_payload(scanner, input);
    if (bytes.length)
        memcpy(place, bytes.data, bytes.length);
    if (scanner->in_payload || scanner->frame.opcode == WEBSOCKET_OP_PONG)
        return WEBSOCKET_NEED_MORE;
    event->bytes = (Span){scanner->held, scanner->frame.length};
    return scanner->frame.opcode == WEBSOCKET_OP_PING ? WEBSOCKET_PING : read_close(event);
}

WebsocketKind websocket_scan(WebsocketScanner *scanner, Span *input, WebsocketEvent *event)
{
    const WebsocketFrame *frame = &scanner->frame;
    WebsocketKind kind = WEBSOCKET_NEED_MORE;
    while (kind == WEBSOCKET_NEED_MORE && input->length) {
        if (!scanner->in_payload) {
            const uint8_t *header = take_header(scanner, input);
            if (!header)
                break;
            const char *fault = read_header(scanner, header);
            if (fault)
                return malformed(event, WEBSOCKET_CODE_PROTOCOL_ERROR, fault);
            if (!is_control(frame) &&
                frame->length > WEBSOCKET_MESSAGE_MAX_BYTES - scanner->message_bytes)
                return malformed(event, WEBSOCKET_CODE_TOO_LARGE, "a message of more than 1 GiB");
            scanner->frame_bytes = 0;
            scanner->in_payload = true;
            if (frame->length && !input->length)
                break;
        }
        kind = is_control(frame) ? scan_control(scanner, input, event)
                                 : scan_data(scanner, input, event);
    }
    return kind;
}
