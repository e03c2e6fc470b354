#include "request/formats/form.h"

#include <ctype.h>

#include "request/input.h"
#include "request/template/template.h"

bool form_encodes(char byte)
{
    return !isgraph((unsigned char)byte) || input_is_one_of(byte, "\"%<>\\^`{|}");
}

/* The length of the placeholder or the %XX at the front of the text, or 0. */
static size_t kept_length(Span text, bool literal)
{
    if (url_begins_with_escape(text))
        return 3;
    return literal ? 0 : template_placeholder_length(text);
}

/*
 * Takes one character. JetBrains' client reads %+, %&, %= and %% as the second character itself,
 * whereas VS Code's sees a percent sign there. The first is what an author means, except that
 * "off=10%&page=2" could well be either.
 */
static bool append_character(Buffer *form, Span *rest, Error *error)
{
    char byte = *span_take(rest, 1).data;
    bool is_escaped = byte == '%' && rest->length && input_is_one_of(*rest->data, "+&=%");
    if (is_escaped)
        byte = *span_take(rest, 1).data;
    Span after = *rest;
    if (is_escaped && byte == '&' && (!after.length || input_holds(span_cut(&after, '&'), '=')))
        return error_set(error, "the editors differ on %%& in a form: write %%25& for a value "
                                "that ends in %%, or %%26 for an & within a value");
    if (byte == ' ')
        buffer_append(form, SPAN("+"));
    else if (is_escaped || form_encodes(byte))
        buffer_printf(form, "%%%02X", (unsigned char)byte);
    else
        buffer_append(form, (Span){&byte, 1});
    return true;
}

/* Takes a name or a value, up to one of `stops`, and then that stop. */
static bool append_part(Buffer *form, Span *rest, const char *stops, bool literal, Error *error)
{
    *rest = span_trim(*rest);
    size_t trimmed_length = form->length;
    while (rest->length && !input_is_one_of(*rest->data, stops)) {
        bool is_blank = input_is_one_of(*rest->data, " \t");
        size_t kept = kept_length(*rest, literal);
        buffer_append(form, span_take(rest, kept));
        if (!kept && !append_character(form, rest, error))
            return false;
        trimmed_length = is_blank ? trimmed_length : form->length;
    }
    form->length = trimmed_length;
    buffer_append(form, span_take(rest, 1));
    return true;
}

bool form_append_line(Buffer *form, Span line, bool literal, Error *error)
{
    if (form->length && line.length && !span_ends_with(buffer_span(form), SPAN("&")) &&
        *line.data != '&')
        return error_set(error, "a form's lines must have an & between them; write %%0A for a "
                                "line break within a value");
    while (line.length) {
        if (!append_part(form, &line, "&=", literal, error) ||
            (span_ends_with(buffer_span(form), SPAN("=")) &&
             !append_part(form, &line, "&", literal, error)))
            return false;
    }
    return true;
}
