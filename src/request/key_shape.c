/*
 * Words and keys differ in which characters stand side by side. "user-settings" has only pairs of
 * letters that are common in English, and a separator. "x7Kq2vZp" has rare pairs, digits among its
 * letters, and capitals where no word begins. So each character gets an oddness, from itself and
 * the one before it, and a stretch whose oddness adds up to enough is taken for a key. Separators
 * count against that, but base64 has them too, so text in mixed case is judged again without them.
 */
#include "request/key_shape.h"

#include <ctype.h>

#include "request/credentials.h"
#include "request/input.h"

enum {
    KEY_MIN_BYTES = 16,
    WINDOW_BYTES = 20, /* the stretch that is judged at once */
    KEY_ODDNESS = 11,  /* of a window */
    KEY_JUMBLE = 7,    /* of a window in mixed case: its oddness less its words */
    PART_ODDNESS = 3,  /* of a segment that such a window touches: "v2" and "42" have less */

    ODDNESS_OF_SEPARATOR = -2,
    ODDNESS_OF_DIGIT_PAIR = 1,
    ODDNESS_OF_RARE_PAIR = 2,    /* of letters, or a letter and a digit */
    ODDNESS_OF_RARE_CAPITAL = 3, /* such a pair with a capital first and no small letter */
    ODDNESS_OF_CASE_FLIP = 6,    /* as in "aB7" and "ABc" */
};

/* For each letter, those that often follow it in English and in the names that programs use. */
static const char *const FOLLOWERS['z' - 'a' + 1] = {
    /* a */ "bcdgiklmnprstuvy",
    /* b */ "aeilorsuy",
    /* c */ "acehiklortu",
    /* d */ "adeiorsu",
    /* e */ "abcdefglmnpqrstvwxy",
    /* f */ "aefiloru",
    /* g */ "aehinorsu",
    /* h */ "aeiot",
    /* i */ "abcdefglmnoprstvz",
    /* j */ "eos",
    /* k */ "eis",
    /* l */ "adeilostuy",
    /* m */ "abeimops",
    /* n */ "acdefginostuv",
    /* o */ "abcdfgklmnoprstuvw",
    /* p */ "aehiloprstuy",
    /* q */ "u",
    /* r */ "acdegikmnorstuvy",
    /* s */ "acehilopstuy",
    /* t */ "acehiloprstuy",
    /* u */ "abcdeilmnprst",
    /* v */ "aeio",
    /* w */ "aeior",
    /* x */ "pt",
    /* y */ "ps",
    /* z */ "e",
};

/* The characters of hexadecimal, base64 and base64url, and those that join them in a URL. */
static bool can_be_in_key(char byte)
{
    return isalnum((unsigned char)byte) || input_is_one_of(byte, "+/_-.~%");
}

/* The letter or digit at this offset of a run, or else 0. A %XX is three separators. */
static int symbol_at(Span run, size_t at)
{
    if (at >= run.length || !isalnum((unsigned char)run.data[at]))
        return 0;
    bool is_escaped = (at >= 1 && run.data[at - 1] == '%') || (at >= 2 && run.data[at - 2] == '%');
    return is_escaped ? 0 : run.data[at];
}

static bool is_common_pair(int first, int second)
{
    return isalpha(first) && isalpha(second) &&
           strchr(FOLLOWERS[tolower(first) - 'a'], tolower(second));
}

/* As the "P" of "userProfile" does. */
static bool begins_word(Span run, size_t at)
{
    int here = symbol_at(run, at), next = symbol_at(run, at + 1);
    return isupper(here) && islower(next) && is_common_pair(here, next);
}

/* Filler such as "xxxxxxxx" is neither a word nor a key. */
static bool is_filler(Span run, size_t at)
{
    return at >= 4 && memcmp(run.data + at - 4, run.data + at - 3, 4) == 0;
}

static int oddness_at(Span run, size_t at)
{
    int before = at ? symbol_at(run, at - 1) : 0, here = symbol_at(run, at);
    if (!isalnum((unsigned char)run.data[at]))
        return ODDNESS_OF_SEPARATOR;
    if (!before || !here || is_filler(run, at))
        return 0;
    if (isdigit(before) && isdigit(here))
        return ODDNESS_OF_DIGIT_PAIR;
    if (isupper(before) && !islower(here) && !is_common_pair(before, here))
        return ODDNESS_OF_RARE_CAPITAL;
    if (islower(before) && isupper(here))
        return begins_word(run, at) ? 0 : ODDNESS_OF_CASE_FLIP;
    if (islower(here) && isupper(before) && at >= 2 && isupper(symbol_at(run, at - 2)))
        return ODDNESS_OF_CASE_FLIP;
    return is_common_pair(before, here) ? 0 : ODDNESS_OF_RARE_PAIR;
}

/* Whether the segment from `start` to `end` has a key's length with nothing that parts words. */
static bool is_unbroken(Span run, size_t start, size_t end)
{
    size_t length = 0;
    for (size_t at = start; at < end && length < WINDOW_BYTES; at++)
        length = !symbol_at(run, at) || is_filler(run, at) ? 0
                 : begins_word(run, at)                    ? 1
                                                           : length + 1;
    return length == WINDOW_BYTES;
}

static bool continues_word(Span run, size_t at)
{
    int before = at ? symbol_at(run, at - 1) : 0, here = symbol_at(run, at);
    return is_common_pair(before, here) && (islower(here) || isupper(before));
}

static bool is_mixed_case(Span run, size_t start, size_t end)
{
    bool has_capital = false, has_small_letter = false;
    for (size_t at = start; at < end; at++) {
        has_capital |= isupper(symbol_at(run, at)) != 0;
        has_small_letter |= islower(symbol_at(run, at)) != 0;
    }
    return has_capital && has_small_letter;
}

/* Whether a stretch could be base64, and its odd pairs outweigh the letters that are in words. */
static bool is_jumbled(Span run, size_t start, size_t end)
{
    if (memchr(run.data + start, '.', end - start) || !is_mixed_case(run, start, end))
        return false;
    int jumble = 0;
    for (size_t at = start; at < end; at++) {
        jumble += symbol_at(run, at) ? oddness_at(run, at) : 0;
        jumble -= continues_word(run, at) && continues_word(run, at - 1);
    }
    return jumble >= KEY_JUMBLE;
}

/* Whether any window of `width` that lies between `start` and `end` is odd enough. */
static bool has_odd_window(Span run, size_t start, size_t end, size_t width)
{
    int oddness = 0;
    for (size_t at = start; at < end; at++) {
        oddness += oddness_at(run, at) - (at >= start + width ? oddness_at(run, at - width) : 0);
        if (at + 1 >= start + width &&
            (oddness >= KEY_ODDNESS || is_jumbled(run, at + 1 - width, at + 1)))
            return true;
    }
    return false;
}

/*
 * A key in base64 may hold slashes, so the windows that judge a segment reach into its neighbours.
 * Those that are plain words stay, as "users" does in "/users/KEY".
 */
static bool is_part_of_key(Span run, size_t start, size_t end)
{
    if (is_unbroken(run, start, end))
        return true;
    int oddness = 0;
    for (size_t at = start; at < end && oddness < PART_ODDNESS; at++)
        oddness += symbol_at(run, at) ? oddness_at(run, at) : 0;
    if (oddness < (is_mixed_case(run, start, end) ? 1 : PART_ODDNESS))
        return false;
    size_t length = end - start, reach = WINDOW_BYTES - 1;
    if (length >= KEY_MIN_BYTES && length < WINDOW_BYTES && has_odd_window(run, start, end, length))
        return true;
    return has_odd_window(run, start > reach ? start - reach : 0,
                          end + reach < run.length ? end + reach : run.length, WINDOW_BYTES);
}

static void mask_run(Buffer *out, Span run)
{
    bool follows_key = false;
    for (Span rest = run; rest.length;) {
        size_t start = run.length - rest.length;
        Span slash = span_take(&rest, *rest.data == '/'), segment = input_take_until(&rest, "/");
        bool is_key = is_part_of_key(run, start + slash.length, run.length - rest.length);
        if (!is_key || !follows_key) {
            buffer_append(out, slash);
            buffer_append(out, is_key ? CREDENTIALS_MASK : segment);
        }
        follows_key = is_key;
    }
}

void key_shape_mask(Buffer *out, Span text)
{
    while (text.length) {
        size_t length = 0;
        while (length < text.length && can_be_in_key(text.data[length]))
            length++;
        if (length >= KEY_MIN_BYTES)
            mask_run(out, span_take(&text, length));
        else
            buffer_append(out, span_take(&text, length + 1));
    }
}

bool key_shape_occurs(Span text)
{
    if (text.length < KEY_MIN_BYTES)
        return false;
    Buffer masked = {0};
    key_shape_mask(&masked, text);
    bool occurs = !span_equal(buffer_span(&masked), text);
    buffer_free(&masked);
    return occurs;
}
