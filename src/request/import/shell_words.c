#include "request/import/shell_words.h"

#include <ctype.h>
#include <openssl/asn1.h>
#include <stdlib.h>

#include "request/input.h"

static Buffer *add_word(ShellWords *words)
{
    words->items = input_grow(words->items, words->count, sizeof(Buffer));
    words->items[words->count] = (Buffer){0};
    return &words->items[words->count++];
}

void shell_words_free(ShellWords *words)
{
    for (size_t i = 0; i < words->count; i++)
        buffer_free(&words->items[i]);
    free(words->items);
    *words = (ShellWords){0};
}

static bool take_prefix(Span *rest, const char *prefix)
{
    return span_starts_with(*rest, span_of(prefix)) && span_take(rest, strlen(prefix)).length;
}

static bool take_line_end(Span *rest)
{
    return take_prefix(rest, "\r\n") || take_prefix(rest, "\n");
}

static bool refuse_open_quote(Error *error)
{
    return error_set(error, "a quote is not closed");
}

/* bash */

static unsigned long take_number(Span *rest, unsigned base, unsigned most_digits)
{
    unsigned long number = 0;
    for (; most_digits && rest->length; most_digits--, span_take(rest, 1)) {
        unsigned digit = (unsigned)OPENSSL_hexchar2int((unsigned char)*rest->data);
        if (digit >= base)
            break;
        number = number * base + digit;
    }
    return number;
}

/* `rest` follows a backslash within $'...'. */
static void take_c_escape(Span *rest, Buffer *word)
{
    static const char LETTERS[] = "abeEfnrtv\\'\"?", MEANINGS[] = "\a\b\33\33\f\n\r\t\v\\'\"?";
    char letter = *rest->data;
    bool has_hex = rest->length > 1 && isxdigit((unsigned char)rest->data[1]);
    unsigned char bytes[6] = {'\\'};
    int length = 1;
    if (input_is_one_of(letter, LETTERS)) {
        bytes[0] = (unsigned char)MEANINGS[strchr(LETTERS, *span_take(rest, 1).data) - LETTERS];
    } else if (input_is_one_of(letter, "01234567")) {
        bytes[0] = (unsigned char)take_number(rest, 8, 3);
    } else if (has_hex && take_prefix(rest, "x")) {
        bytes[0] = (unsigned char)take_number(rest, 16, 2);
    } else if (has_hex && (take_prefix(rest, "u") || take_prefix(rest, "U"))) {
        unsigned long code = take_number(rest, 16, letter == 'u' ? 4 : 8);
        /* Firefox writes a character beyond U+FFFF as JavaScript holds it, in two halves. */
        if (code >> 10 == 0xd800 >> 10 && take_prefix(rest, "\\u"))
            code = 0x10000 + ((code & 0x3ff) << 10 | (take_number(rest, 16, 4) & 0x3ff));
        length = UTF8_putc(bytes, sizeof bytes, code);
    }
    buffer_append(word, length > 0 ? (Span){(const char *)bytes, (size_t)length} : SPAN("\ufffd"));
}

static bool take_c_quoted(Span *rest, Buffer *word, Error *error)
{
    for (;;) {
        buffer_append(word, input_take_until(rest, "\\'"));
        if (take_prefix(rest, "'"))
            return true;
        if (!take_prefix(rest, "\\") || !rest->length)
            return refuse_open_quote(error);
        take_c_escape(rest, word);
    }
}

static bool check_no_expansion(Span rest, Error *error)
{
    bool expands = *rest.data == '`' ||
                   (*rest.data == '$' && rest.length > 1 &&
                    (isalnum((unsigned char)rest.data[1]) || input_is_one_of(rest.data[1], "_{(")));
    return !expands || error_set(error, "it has a $variable or a command for the shell to expand: "
                                        "put the value in its place, in single quotes");
}

static bool take_double_quoted(Span *rest, Buffer *word, Error *error)
{
    while (!take_prefix(rest, "\"")) {
        if (!rest->length)
            return refuse_open_quote(error);
        if (take_prefix(rest, "\\\n"))
            continue;
        if (rest->length > 1 && *rest->data == '\\' && input_is_one_of(rest->data[1], "$`\"\\"))
            span_take(rest, 1);
        else if (!check_no_expansion(*rest, error))
            return false;
        buffer_append(word, span_take(rest, 1));
    }
    return true;
}

static bool take_bash_piece(Span *rest, Buffer *word, Error *error)
{
    if (take_prefix(rest, "$'"))
        return take_c_quoted(rest, word, error);
    if (take_prefix(rest, "\""))
        return take_double_quoted(rest, word, error);
    if (take_prefix(rest, "'")) {
        buffer_append(word, input_take_until(rest, "'"));
        return take_prefix(rest, "'") || refuse_open_quote(error);
    }
    if (!take_prefix(rest, "\\")) {
        if (input_is_one_of(*rest->data, "|&<>()"))
            return error_set(error, "it has a %c outside quotes, which is for the shell",
                             *rest->data);
        if (!check_no_expansion(*rest, error))
            return false;
    }
    buffer_append(word, span_take(rest, 1));
    return true;
}

static bool take_bash_command(Span *rest, ShellWords *words, Error *error)
{
    for (Buffer *word = NULL; rest->length;) {
        if (take_prefix(rest, "\\\n") || take_prefix(rest, "\\\r\n"))
            continue;
        if (take_line_end(rest) || take_prefix(rest, ";") || take_prefix(rest, "&&"))
            break;
        if (take_prefix(rest, " ") || take_prefix(rest, "\t"))
            word = NULL;
        else if (!word && *rest->data == '#')
            input_take_until(rest, "\n");
        else if (!take_bash_piece(rest, word = word ? word : add_word(words), error))
            return false;
    }
    return true;
}

/* cmd */

/* What cmd hands to the program: one command, without the carets that were for cmd itself. */
static void take_cmd_line(Span *rest, Buffer *line)
{
    for (bool is_quoted = false; rest->length && !take_line_end(rest);) {
        if (!is_quoted && take_prefix(rest, "&"))
            break;
        if (is_quoted || !take_prefix(rest, "^")) {
            is_quoted ^= *rest->data == '"';
            buffer_append(line, span_take(rest, 1));
            continue;
        }
        /* A caret passes over one line end, and then keeps what follows, even another. */
        take_line_end(rest);
        buffer_append(line, take_line_end(rest) ? SPAN("\n") : span_take(rest, 1));
    }
}

/* Browsers put a backslash before each quote and each backslash, and older ones double a quote. */
static bool split_cmd_line(Span line, ShellWords *words, Error *error)
{
    bool is_quoted = false;
    for (Buffer *word = NULL; line.length;) {
        if (!is_quoted && (take_prefix(&line, " ") || take_prefix(&line, "\t"))) {
            word = NULL;
            continue;
        }
        word = word ? word : add_word(words);
        if (take_prefix(&line, "\\\\"))
            buffer_append(word, SPAN("\\"));
        else if (take_prefix(&line, "\\\"") || (is_quoted && take_prefix(&line, "\"\"")))
            buffer_append(word, SPAN("\""));
        else if (take_prefix(&line, "\""))
            is_quoted = !is_quoted;
        else
            buffer_append(word, span_take(&line, 1));
    }
    return !is_quoted || refuse_open_quote(error);
}

bool shell_is_cmd(Span text)
{
    /* A caret may well be in a quoted value, so only those before the first quote tell. */
    Span rest = text, start = input_take_until(&rest, "'\"");
    if (input_holds(start, '^'))
        return true;
    if (!take_prefix(&rest, "\""))
        return false;
    /* Older browsers begin with a plain quote, and end their lines with a caret. */
    Span line = span_trim(span_cut(&rest, '\n'));
    return line.length && line.data[line.length - 1] == '^';
}

bool shell_take_command(Span *rest, bool is_cmd, ShellWords *words, Error *error)
{
    if (!is_cmd)
        return take_bash_command(rest, words, error);
    Buffer line = {0};
    take_cmd_line(rest, &line);
    bool ok = split_cmd_line(buffer_span(&line), words, error);
    buffer_free(&line);
    return ok;
}
