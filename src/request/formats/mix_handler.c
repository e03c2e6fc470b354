/*
 * The response handlers of JetBrains' client. They are JavaScript, which is not run. But most only
 * keep a value of the response in a variable, and such a statement says the same as a @capture.
 */
#include <ctype.h>

#include "request/formats/mix_reader.h"

/* Takes a token, and the blanks before it, if the text goes on with it. */
static bool take(Span *rest, const char *token)
{
    Span ahead = span_trim(*rest);
    if (!span_equal(span_take(&ahead, strlen(token)), span_of(token)))
        return false;
    *rest = ahead;
    return true;
}

bool mix_is_handler(Span line)
{
    return take(&line, ">") && take(&line, "{%");
}

bool mix_check_no_handler(Span line, Error *error)
{
    Span mark = input_take_until(&line, " \t{");
    line = span_trim(line);
    if (line.length && (span_equal(mark, SPAN(">>")) || span_equal(mark, SPAN(">>!"))))
        return error_set(error, "responses are not saved to files: remove this line");
    bool names_script = span_starts_with(line, SPAN("./")) || span_ends_with(line, SPAN(".js"));
    return !span_equal(mark, SPAN(">")) || !names_script ||
           error_set(error,
                     "response handlers are not run: use '# @capture', '# @expect' or --script");
}

/* A string with no escape or substitution in it. */
static bool take_string(Span *rest, Span *string)
{
    *rest = span_trim(*rest);
    if (!rest->length || !input_is_one_of(*rest->data, "\"'"))
        return false;
    char quote[] = {*span_take(rest, 1).data, '\0'};
    *string = input_take_until(rest, quote);
    return take(rest, quote) && !input_holds(*string, '\\');
}

static Span take_identifier(Span *rest)
{
    size_t length = 0;
    *rest = span_trim(*rest);
    while (length < rest->length &&
           (isalnum((unsigned char)rest->data[length]) ||
            input_is_one_of(rest->data[length], "_$") || !isascii(rest->data[length])))
        length++;
    return span_take(rest, length);
}

/* Takes one of .name, ["name"] and [0]. JavaScript's .length is no member of the JSON. */
static bool take_member(Span *rest, Buffer *path)
{
    Span name, ahead;
    uint64_t index = 0;
    if (take(rest, ".")) {
        name = take_identifier(rest);
        buffer_printf(path, input_holds(name, '$') ? "['%.*s']" : ".%.*s", SPAN_ARGS(name));
        return name.length && !span_equal(name, SPAN("length"));
    }
    if (!take(rest, "["))
        return false;
    ahead = *rest;
    if (take_string(rest, &name))
        buffer_printf(path, input_holds(name, '\'') ? "[\"%.*s\"]" : "['%.*s']", SPAN_ARGS(name));
    else if (*rest = ahead, span_to_u64(name = take_identifier(rest), &index))
        buffer_printf(path, "[%.*s]", SPAN_ARGS(name));
    else
        return false;
    return take(rest, "]");
}

/* Takes the expression, and the parenthesis that ends the call. */
static bool take_value(Span *rest, Buffer *selector)
{
    Span text = {0};
    if (take(rest, "response.body")) {
        buffer_append(selector, span_starts_with(span_trim(*rest), SPAN(")")) ? SPAN("body")
                                                                              : SPAN("json $"));
        while (!take(rest, ")"))
            if (!take_member(rest, selector))
                return false;
        return true;
    }
    bool is_json = take(rest, "jsonPath(");
    bool ok = (is_json ? take(rest, "response.body") && take(rest, ",")
                       : take(rest, "response.headers.valueOf(")) &&
              take_string(rest, &text) && take(rest, ")") && take(rest, ")");
    buffer_printf(selector, "%s %.*s", is_json ? "json" : "header", SPAN_ARGS(text));
    return ok;
}

static bool take_statement(MixReader *reader, MixBlock *block, Span *rest)
{
    Span name;
    Buffer selector = {0};
    bool ok = take(rest, "client.global.set") && take(rest, "(") && take_string(rest, &name) &&
              take(rest, ",") && take_value(rest, &selector);
    if (!ok)
        error_format(reader->error,
                     "this JavaScript is not run: a handler may only have lines such as "
                     "client.global.set(\"name\", response.body.a.b); use '# @capture', '# "
                     "@expect' or --script");
    else if (!reader->is_journey)
        ok = error_set(reader->error, "a mix keeps no value from a response: use --journey");
    ok = ok && captured_add(&reader->variables.captured, &block->expectation.lookups, name,
                            buffer_span(&selector), reader->error);
    buffer_free(&selector);
    return ok;
}

bool mix_read_handler(MixReader *reader, MixBlock *block, Span line)
{
    if (!mix_is_handler(line))
        return mix_check_no_handler(line, reader->error) &&
               error_set(reader->error,
                         "only ### and the next request can follow a response handler");
    size_t first_line = reader->lines.number;
    span_cut(&line, '%');
    while (!take(&line, "%}")) {
        if (take(&line, "//")) {
            span_take_before(&line, SPAN("%}"));
        } else if (span_trim(line).length) {
            if (!take(&line, ";") && !take_statement(reader, block, &line))
                return false;
        } else if (!mix_next_line(reader, &line)) {
            reader->lines.number = first_line;
            return error_set(reader->error, "this response handler has no closing %%}");
        }
    }
    return !span_trim(line).length ||
           error_set(reader->error, "nothing may follow a handler's %%}");
}
