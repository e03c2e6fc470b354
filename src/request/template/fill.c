/* Filling in a compiled template, which is done for each request that varies. */
#include <openssl/evp.h>

#include "base/random.h"
#include "request/template/piece.h"

/* Its `data` is NULL if the user has no value for it. */
static Span value_of(const Piece *piece, const Filling *filling)
{
    Span value = filling->values[piece->gap->variable];
    return !value.data && piece->gap->initial ? span_of(piece->gap->initial) : value;
}

static const char *objection_to(const Template *template, const Piece *piece, Span value)
{
    if (!value.data)
        return "has no value";
    if (piece->escape == ESCAPE_TARGET && !url_target_on(piece->server, value).data)
        return "is neither a path nor a URL on this step's server";
    /* Encoding is no help, since servers decode %2E and %2F before they resolve a path. */
    if (piece->is_in_path && url_has_dot_segment(value))
        return "has a . or .. segment, which would lead to another path";
    if (template->boundary && span_contains(value, span_of(template->boundary)))
        return "holds the boundary of the multipart body";
    return escape_objection(value, piece->escape);
}

bool template_accepts(const Template *template, const Filling *filling, Error *why)
{
    for (size_t i = 0; template->variables && i < template->piece_count; i++) {
        const Piece *piece = &template->pieces[i];
        const char *objection = piece->kind == PIECE_VARIABLE
                                    ? objection_to(template, piece, value_of(piece, filling))
                                    : NULL;
        if (objection)
            return error_set(why, "%.*s %s", (int)piece->length, template->text.data + piece->at,
                             objection);
    }
    return true;
}

size_t template_room(const Template *template, const Filling *filling)
{
    size_t bytes = template_most_bytes(template);
    for (size_t i = 0; template->variables && i < template->piece_count; i++)
        if (template->pieces[i].kind == PIECE_VARIABLE)
            bytes += escape_most_bytes(value_of(&template->pieces[i], filling).length);
    return bytes;
}

static char *put_number(char *out, uint64_t number, size_t least_digits)
{
    size_t digits = 1;
    for (uint64_t bound = 10; digits < MAX_DIGITS && number >= bound; bound *= 10)
        digits++;
    digits = digits < least_digits ? least_digits : digits;
    for (size_t i = digits; i--; number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + digits;
}

static char *put_span(char *out, Span bytes)
{
    return mempcpy(out, bytes.data, bytes.length);
}

static char *put_dynamic(char *out, const Piece *piece, Filling *filling)
{
    char room[DYNAMIC_MAX_BYTES];
    return escape_put(out, dynamic_make(&piece->gap->dynamic, &filling->random_state, room),
                      piece->escape);
}

static char *put_variable(char *out, const Piece *piece, const Filling *filling)
{
    Span value = value_of(piece, filling);
    if (piece->escape == ESCAPE_TARGET) {
        value = url_target_on(piece->server, value);
        if (!span_starts_with(value, SPAN("/")))
            *out++ = '/';
    }
    return escape_put(out, value, piece->escape);
}

static char *encode_in_base64(char *start, char *end)
{
    int length = EVP_EncodeBlock((unsigned char *)end, (unsigned char *)start, (int)(end - start));
    memmove(start, end, (size_t)length);
    return start + length;
}

static char *put_piece(char *out, const Piece *piece, Filling *filling, char **base64_start)
{
    switch (piece->kind) {
    case PIECE_RANDOM: {
        uint64_t bits = random_next(&filling->random_state);
        uint64_t pick = piece->choices ? random_below(bits, piece->choices) : bits;
        return put_number(out, piece->first + pick, piece->width);
    }
    case PIECE_SEQUENCE:
        return put_number(out, piece->first + filling->counts[piece->counter], piece->width);
    case PIECE_CELL:
        return put_span(out, cells_at(piece->cells, filling->counts[TEMPLATE_ROW_COUNTER]));
    case PIECE_LENGTH:
        return put_number(out, filling->body_bytes, 1);
    case PIECE_TARGET:
        return put_span(out, filling->target);
    case PIECE_MADE:
        return piece->put(piece->self, filling->number, out);
    case PIECE_DYNAMIC:
        return put_dynamic(out, piece, filling);
    case PIECE_VARIABLE:
        return put_variable(out, piece, filling);
    case PIECE_BASE64_START:
        return *base64_start = out;
    case PIECE_BASE64_END:
        return encode_in_base64(*base64_start, out);
    }
    return out;
}

Span template_fill(const Template *template, Filling *filling, char *out)
{
    const char *text = template->text.data;
    char *end = out, *base64_start = out;
    size_t from = 0;
    for (size_t i = 0; i < template->piece_count; i++) {
        const Piece *piece = &template->pieces[i];
        end = put_span(end, (Span){text + from, piece->at - from});
        end = put_piece(end, piece, filling, &base64_start);
        from = piece->at + piece->length;
    }
    if (from < template->text.length)
        end = put_span(end, (Span){text + from, template->text.length - from});
    return (Span){out, (size_t)(end - out)};
}

void template_append(Buffer *out, const Template *template, Filling *filling)
{
    char *room = buffer_reserve(out, template_room(template, filling) + filling->target.length);
    out->length += template_fill(template, filling, room).length;
}
