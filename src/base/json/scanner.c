#include "base/json/scanner.h"

#include <endian.h>

/* What the grammar allows next. */
enum {
    EXPECT_TEXT,
    EXPECT_VALUE,
    EXPECT_VALUE_OR_CLOSE,
    EXPECT_KEY,
    EXPECT_KEY_OR_CLOSE,
    EXPECT_COLON,
    EXPECT_COMMA_OR_CLOSE, /* at depth 0, nothing */
};

/* Progress within a string. 1 to 4 is how many hexadecimal digits of a \u are still to come. */
enum { STRING_PLAIN = 0, STRING_AFTER_BACKSLASH = 5 };

/* Progress within a number: what was read last. */
enum { START, MINUS, POINT, MARK, MARK_SIGN, ZERO, INTEGER, FRACTION, EXPONENT, NO_MOVE };

/* The byte order mark is read like a word, and is never handed out. */
enum { KIND_BYTE_ORDER_MARK = TOKEN_NULL + 1 };

/* How the reading of a token stopped. */
typedef enum { STOP_WHOLE, STOP_PARTIAL, STOP_FAULT } Stop;

#define INLINE static inline __attribute__((always_inline))

static bool ends_plain_text(char c)
{
    return c == '"' || c == '\\' || (unsigned char)c < 0x20;
}

/*
 * The first quote, backslash or control character, or `end`. It looks at eight bytes at a time:
 * subtracting n from each byte sets the top bit of the first one that is below n.
 */
INLINE const char *skip_plain_text(const char *at, const char *end)
{
    const uint64_t each = UINT64_C(0x0101010101010101);
    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, 8);
        word = le64toh(word);
        /* Flipping one bit turns a quote into 0x20, and leaves the controls below that. */
        uint64_t found = ((word ^ each * 2) - each * 0x21) | ((word ^ each * '\\') - each);
        found &= ~word & each * 0x80;
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    while (at < end && !ends_plain_text(*at))
        at++;
    return at;
}

static bool take_escaped(uint8_t *progress, char c)
{
    if (*progress != STRING_AFTER_BACKSLASH) {
        --*progress;
        return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f');
    }
    *progress = c == 'u' ? 4 : STRING_PLAIN;
    return c && strchr("\"\\/bfnrtu", c);
}

INLINE Stop read_string(uint8_t *progress, const char **at, const char *end)
{
    for (;;) {
        if (*progress == STRING_PLAIN)
            *at = skip_plain_text(*at, end);
        if (*at == end)
            return STOP_PARTIAL;
        char c = *(*at)++;
        if (*progress != STRING_PLAIN) {
            if (!take_escaped(progress, c))
                return STOP_FAULT;
        } else if (c == '\\') {
            *progress = STRING_AFTER_BACKSLASH;
        } else {
            return c == '"' ? STOP_WHOLE : STOP_FAULT;
        }
    }
}

INLINE uint8_t number_move(uint8_t last, char c)
{
    if (c >= '0' && c <= '9') {
        static const uint8_t AFTER_DIGIT[] = {
            [START] = INTEGER,   [MINUS] = INTEGER,      [POINT] = FRACTION,
            [MARK] = EXPONENT,   [MARK_SIGN] = EXPONENT, [ZERO] = NO_MOVE,
            [INTEGER] = INTEGER, [FRACTION] = FRACTION,  [EXPONENT] = EXPONENT};
        return last == INTEGER ? INTEGER : c == '0' && last <= MINUS ? ZERO : AFTER_DIGIT[last];
    }
    if (c == '.')
        return last == ZERO || last == INTEGER ? POINT : NO_MOVE;
    if (c == 'e' || c == 'E')
        return last >= ZERO && last != EXPONENT ? MARK : NO_MOVE;
    if (c == '-' && last == START)
        return MINUS;
    return (c == '-' || c == '+') && last == MARK ? MARK_SIGN : NO_MOVE;
}

INLINE Stop read_number(uint8_t *progress, const char **at, const char *end)
{
    for (; *at < end; ++*at) {
        uint8_t next = number_move(*progress, **at);
        if (next == NO_MOVE)
            return *progress >= ZERO ? STOP_WHOLE : STOP_FAULT;
        *progress = next;
    }
    return STOP_PARTIAL;
}

INLINE Stop read_word(Span word, uint8_t *progress, const char **at, const char *end)
{
    if (!*progress && (size_t)(end - *at) >= word.length && !memcmp(*at, word.data, word.length)) {
        *at += word.length;
        return STOP_WHOLE;
    }
    for (; *progress < word.length; ++*progress) {
        if (*at == end)
            return STOP_PARTIAL;
        if (*(*at)++ != word.data[*progress])
            return STOP_FAULT;
    }
    return STOP_WHOLE;
}

static JsonToken fail(JsonScanner *scanner, JsonKind fault)
{
    scanner->unfinished = (uint8_t)fault;
    return (JsonToken){.kind = fault};
}

/* Hands out the bytes from `start` to `at`, and leaves those after them. */
INLINE JsonToken cut(Span *bytes, const char *start, const char *at, JsonKind kind)
{
    *bytes = (Span){at, (size_t)(bytes->data + bytes->length - at)};
    return (JsonToken){.text = {start, (size_t)(at - start)}, .kind = kind};
}

/* Reads a key or a scalar from `at` on. Its text in these bytes begins at `start`. */
INLINE JsonToken read_token(JsonScanner *scanner, Span *bytes, const char *start, const char *at,
                            unsigned kind, uint8_t progress)
{
    const char *end = bytes->data + bytes->length;
    Stop stop = kind == TOKEN_KEY || kind == TOKEN_STRING ? read_string(&progress, &at, end)
                : kind == TOKEN_NUMBER                    ? read_number(&progress, &at, end)
                : kind == TOKEN_NULL  ? read_word(SPAN("null"), &progress, &at, end)
                : kind == TOKEN_TRUE  ? read_word(SPAN("true"), &progress, &at, end)
                : kind == TOKEN_FALSE ? read_word(SPAN("false"), &progress, &at, end)
                                      : read_word(SPAN("\xef\xbb\xbf"), &progress, &at, end);
    if (stop == STOP_FAULT)
        return fail(scanner, TOKEN_INVALID);
    /* Returned as it is made: copying a token that has only just been stored stalls the CPU. */
    if (stop == STOP_WHOLE)
        return cut(bytes, start, at, kind);
    scanner->unfinished = (uint8_t)kind;
    scanner->progress = progress;
    return (JsonToken){.text = cut(bytes, start, at, kind).text, .kind = kind, .is_partial = true};
}

/* Goes on with a token that earlier bytes began. */
static __attribute__((noinline)) JsonToken resume(JsonScanner *scanner, Span *bytes)
{
    unsigned kind = scanner->unfinished;
    if (kind == TOKEN_INVALID || kind == TOKEN_TOO_DEEP)
        return fail(scanner, kind);
    if (!bytes->length)
        return (JsonToken){0};
    scanner->unfinished = TOKEN_NONE;
    JsonToken token = read_token(scanner, bytes, bytes->data, bytes->data, kind, scanner->progress);
    return kind == KIND_BYTE_ORDER_MARK ? json_scan(scanner, bytes) : token;
}

INLINE JsonToken open_nest(JsonScanner *scanner, Span *bytes, const char *at, bool is_object)
{
    if (scanner->depth == JSON_SCAN_MAX_DEPTH)
        return fail(scanner, TOKEN_TOO_DEEP);
    uint8_t *bits = &scanner->outer_in_object[scanner->depth / 8];
    unsigned place = scanner->depth++ % 8;
    *bits = (uint8_t)((*bits & ~(1u << place)) | (unsigned)scanner->in_object << place);
    scanner->in_object = is_object;
    scanner->expected = is_object ? EXPECT_KEY_OR_CLOSE : EXPECT_VALUE_OR_CLOSE;
    return cut(bytes, at, at + 1, is_object ? TOKEN_OBJECT : TOKEN_ARRAY);
}

INLINE JsonToken close_nest(JsonScanner *scanner, Span *bytes, const char *at)
{
    if (!scanner->depth || *at != (scanner->in_object ? '}' : ']'))
        return fail(scanner, TOKEN_INVALID);
    unsigned depth = --scanner->depth;
    scanner->in_object = scanner->outer_in_object[depth / 8] >> depth % 8 & 1;
    scanner->expected = EXPECT_COMMA_OR_CLOSE;
    return cut(bytes, at, at + 1, TOKEN_CLOSE);
}

INLINE JsonToken begin_value(JsonScanner *scanner, Span *bytes, const char *at)
{
    scanner->expected = EXPECT_COMMA_OR_CLOSE;
    if (*at == '"')
        return read_token(scanner, bytes, at, at + 1, TOKEN_STRING, STRING_PLAIN);
    if (*at == '{' || *at == '[')
        return open_nest(scanner, bytes, at, *at == '{');
    if (*at == 'n')
        return read_token(scanner, bytes, at, at, TOKEN_NULL, 0);
    if (*at == 't')
        return read_token(scanner, bytes, at, at, TOKEN_TRUE, 0);
    if (*at == 'f')
        return read_token(scanner, bytes, at, at, TOKEN_FALSE, 0);
    return read_token(scanner, bytes, at, at, TOKEN_NUMBER, START);
}

INLINE JsonToken begin_key(JsonScanner *scanner, Span *bytes, const char *at)
{
    scanner->expected = EXPECT_COLON;
    return *at == '"' ? read_token(scanner, bytes, at, at + 1, TOKEN_KEY, STRING_PLAIN)
                      : fail(scanner, TOKEN_INVALID);
}

/* Moves past blanks. False, with the bytes used up, if nothing else is left. */
INLINE bool skip_blanks(Span *bytes, const char **at)
{
    const char *end = bytes->data + bytes->length;
    for (; *at < end; ++*at)
        if ((unsigned char)**at > ' ' ||
            (**at != ' ' && **at != '\n' && **at != '\r' && **at != '\t'))
            return true;
    *bytes = (Span){end, 0};
    return false;
}

JsonToken json_scan(JsonScanner *scanner, Span *bytes)
{
    if (scanner->unfinished)
        return resume(scanner, bytes);
    const char *at = bytes->data;
    if (!bytes->length)
        return (JsonToken){0};
    if (scanner->expected == EXPECT_TEXT) {
        scanner->expected = EXPECT_VALUE;
        if (*at == '\xef') {
            scanner->unfinished = KIND_BYTE_ORDER_MARK;
            return resume(scanner, bytes);
        }
    }
    if (!skip_blanks(bytes, &at))
        return (JsonToken){0};

    if (scanner->expected == EXPECT_COLON) {
        if (*at++ != ':')
            return fail(scanner, TOKEN_INVALID);
        scanner->expected = EXPECT_VALUE;
    } else if (scanner->expected == EXPECT_COMMA_OR_CLOSE) {
        if (*at != ',' || !scanner->depth)
            return close_nest(scanner, bytes, at);
        at++;
        scanner->expected = scanner->in_object ? EXPECT_KEY : EXPECT_VALUE;
    } else if (scanner->expected != EXPECT_KEY && scanner->expected != EXPECT_VALUE &&
               (*at == '}' || *at == ']')) {
        return close_nest(scanner, bytes, at);
    }
    if (!skip_blanks(bytes, &at))
        return (JsonToken){0};
    return scanner->expected >= EXPECT_KEY ? begin_key(scanner, bytes, at)
                                           : begin_value(scanner, bytes, at);
}

bool json_scan_is_complete(const JsonScanner *scanner)
{
    return !scanner->depth && scanner->expected == EXPECT_COMMA_OR_CLOSE &&
           (!scanner->unfinished ||
            (scanner->unfinished == TOKEN_NUMBER && scanner->progress >= ZERO));
}
