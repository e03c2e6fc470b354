#include "request/template/template.h"

#include <stdlib.h>

#include "base/random.h"
#include "request/credentials.h"
#include "request/input.h"
#include "request/source.h"

enum { MAX_DIGITS = 20, MAX_PLACEHOLDER_BYTES = 256 };

typedef enum { PIECE_RANDOM, PIECE_SEQUENCE, PIECE_CELL, PIECE_LENGTH, PIECE_TARGET } PieceKind;

typedef struct Piece {
    PieceKind kind;
    uint8_t width, counter;
    size_t at, length; /* of the placeholder in the text */
    uint64_t first;    /* the least random number, or the sequence's start */
    uint64_t choices;  /* of random numbers; 0 is all 2^64 */
    Column *column;
    const Cells *cells;
} Piece;

/* Where placeholders land. */
typedef struct {
    Escape escape; /* ESCAPE_JSON applies only inside strings */
    bool secret;
} Place;

static bool begins_placeholder(Span text)
{
    static const char *const NAMES[] = {"{RAND", "{SEQ", "{CSV"};
    for (size_t i = 0; i < 3; i++) {
        size_t length = strlen(NAMES[i]);
        if (text.length > length && span_starts_with(text, span_of(NAMES[i])))
            return text.data[length] == ':' || text.data[length] == '}';
    }
    return false;
}

/* The offset of the next placeholder at or after `from`, or the text's length. */
static size_t find_placeholder(Span text, size_t from)
{
    for (; from < text.length; from++) {
        const char *brace = memchr(text.data + from, '{', text.length - from);
        if (!brace)
            break;
        from = (size_t)(brace - text.data);
        if (begins_placeholder((Span){brace, text.length - from}))
            return from;
    }
    return text.length;
}

bool template_has_placeholder(Span text)
{
    return find_placeholder(text, 0) < text.length;
}

bool template_is_one_placeholder(Span text)
{
    Span after = text;
    span_cut(&after, '}');
    return begins_placeholder(text) && !after.length;
}

static bool parse_number(Span digits, uint64_t *value)
{
    return digits.length <= MAX_DIGITS && span_to_u64(digits, value);
}

static bool parse_random(Span arguments, Piece *piece, Error *error)
{
    uint64_t max = 0;
    if (!parse_number(span_cut(&arguments, ':'), &piece->first) || !parse_number(arguments, &max))
        return error_set(error, "write {RAND:min:max} with two whole numbers, as in {RAND:1:1000}");
    piece->kind = PIECE_RANDOM;
    piece->choices = max - piece->first + 1;
    piece->width = (uint8_t)arguments.length;
    return piece->first <= max || error_set(error, "min is greater than max");
}

static bool parse_sequence(Span start, Piece *piece, Error *error)
{
    piece->kind = PIECE_SEQUENCE;
    piece->width = (uint8_t)start.length;
    /* This leaves more numbers than any run has requests, so a sequence never wraps. */
    return (parse_number(start, &piece->first) && piece->first <= INT64_MAX) ||
           error_set(error, "write {SEQ:start} with a whole number below 2^63, as in {SEQ:1}");
}

static bool parse_cell(Span name, const Scope *scope, Piece *piece, Error *error)
{
    piece->kind = PIECE_CELL;
    if (!name.length)
        return error_set(error, "write {CSV:column} with a column's name");
    if (!scope->data.row_count)
        return error_set(error, "it needs --data FILE");
    piece->column = data_column(&scope->data, name, error);
    return piece->column != NULL;
}

static bool parse_piece(Span text, size_t at, const Scope *scope, Piece *piece, Error *error)
{
    span_take(&text, at);
    Span line = span_take(&text, MAX_PLACEHOLDER_BYTES);
    line = span_cut(&line, '\n');
    Span after = line, typed = span_cut(&after, '}');
    Span arguments = typed, name = span_cut(&arguments, ':');
    if (typed.length == line.length)
        return error_set(error, "the placeholder %.*s has no closing }", SPAN_ARGS(name));
    *piece = (Piece){.at = at, .length = typed.length + 1};
    bool ok = span_equal(name, SPAN("{RAND")) ? parse_random(arguments, piece, error)
              : span_equal(name, SPAN("{SEQ"))
                  ? parse_sequence(arguments, piece, error)
                  : parse_cell(span_trim(arguments), scope, piece, error);
    return ok || error_set(error, "%.*s}: %s", SPAN_ARGS(typed), error->text);
}

bool template_check(Span text, const Scope *scope, size_t *line, Error *error)
{
    if (scope->literal)
        return true;
    Piece piece = {0};
    for (size_t at = 0; (at = find_placeholder(text, at)) < text.length; at += piece.length) {
        if (parse_piece(text, at, scope, &piece, error))
            continue;
        for (size_t i = 0; i < at; i++)
            *line += text.data[i] == '\n';
        return false;
    }
    return true;
}

static void add_piece(Template *template, Piece piece)
{
    template->pieces = input_grow(template->pieces, template->piece_count, sizeof piece);
    template->pieces[template->piece_count++] = piece;
    template->most_filled_bytes += piece.cells ? piece.cells->longest_bytes : MAX_DIGITS;
    if (piece.kind == PIECE_SEQUENCE || piece.kind == PIECE_CELL)
        template->counters |= UINT64_C(1) << piece.counter;
}

static bool bind_sequence(Piece *piece, Scope *scope, Error *error)
{
    unsigned counter = TEMPLATE_ROW_COUNTER + 1;
    while (counter <= scope->sequence_count && scope->sequence_starts[counter] != piece->first)
        counter++;
    if (counter == TEMPLATE_MAX_COUNTERS)
        return error_set(error, "{SEQ} has more than the limit of %d different starts",
                         TEMPLATE_MAX_COUNTERS - 1);
    if (counter > scope->sequence_count)
        scope->sequence_starts[++scope->sequence_count] = piece->first;
    piece->counter = (uint8_t)counter;
    return true;
}

static bool bind_cell(Piece *piece, Place place, const Scope *scope, Error *error)
{
    piece->counter = TEMPLATE_ROW_COUNTER;
    piece->column->shapes_load |= !place.secret && !credentials_go_by(span_of(piece->column->name));
    piece->cells = data_escaped(&scope->data, piece->column, place.escape, error);
    return piece->cells != NULL;
}

/* Whether JSON is inside a string after `text`, given whether it was before. */
static bool ends_in_string(Span text, bool in_string)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '"')
            in_string = !in_string;
        else if (in_string && text.data[i] == '\\')
            i++;
    }
    return in_string;
}

/* Whether a JSON value begins after `before`, which ends outside any string. */
static bool precedes_json_value(Span before)
{
    before = span_trim(before);
    return before.length && input_is_one_of(before.data[before.length - 1], ":,[");
}

/* The name that `before` gives to what follows it, as in `?name=`, `"name": "` and `<name>`. */
static Span name_at_end(Span before)
{
    while (before.length && input_is_one_of(before.data[before.length - 1], "=:\" >\r\n"))
        before.length--;
    size_t start = before.length;
    while (start && !input_is_one_of(before.data[start - 1], "?&;/\"< \n"))
        start--;
    span_take(&before, start);
    return before;
}

static bool compile(Template *template, size_t from, Place place, Scope *scope, Error *error)
{
    if (scope->literal)
        return true;
    Span text = buffer_span(&template->text);
    bool in_string = false;
    for (size_t at; (at = find_placeholder(text, from)) < text.length;) {
        Piece piece;
        if (!parse_piece(text, at, scope, &piece, error))
            return false;
        Place here = place;
        Span before = {text.data + from, at - from};
        here.secret |= credentials_go_by(name_at_end(before));
        if (place.escape == ESCAPE_JSON) {
            in_string = ends_in_string(before, in_string);
            here.escape = in_string ? ESCAPE_JSON : ESCAPE_NONE;
            if (piece.kind == PIECE_RANDOM && !in_string && precedes_json_value(before))
                piece.width = 1; /* a JSON number may not have leading zeros */
        }
        if ((piece.kind == PIECE_SEQUENCE && !bind_sequence(&piece, scope, error)) ||
            (piece.kind == PIECE_CELL && !bind_cell(&piece, here, scope, error)))
            return false;
        add_piece(template, piece);
        if (template->most_filled_bytes > SOURCE_MAX_BODY_BYTES / 16)
            return error_set(error, "placeholders may add more than the limit of 64 MiB");
        from = at + piece.length;
    }
    return true;
}

static bool add(Template *template, Span text, Place place, Scope *scope, Error *error)
{
    buffer_append(&template->text, text);
    return compile(template, template->text.length - text.length, place, scope, error);
}

bool template_add_target(Template *template, Span text, Scope *scope, Error *error)
{
    return add(template, text, (Place){.escape = ESCAPE_URL}, scope, error);
}

bool template_add_field(Template *template, Span name, Span text, Scope *scope, Error *error)
{
    return add(template, text, (Place){ESCAPE_HEADER, credentials_go_by(name)}, scope, error);
}

static Escape escape_for_body(Span body, Span content_type)
{
    char *type = span_copy(content_type);
    Span start = span_trim(body);
    bool looks_like_json =
        start.length && input_is_one_of(*start.data, "{[") && !begins_placeholder(start);
    Escape escape = strcasestr(type, "json") || looks_like_json ? ESCAPE_JSON
                    : strcasestr(type, "x-www-form-urlencoded") ? ESCAPE_URL
                    : strcasestr(type, "xml")                   ? ESCAPE_XML
                                                                : ESCAPE_NONE;
    free(type);
    return escape;
}

bool template_compile_body(Template *template, Span content_type, Scope *scope, Error *error)
{
    Place place = {.escape = escape_for_body(buffer_span(&template->text), content_type)};
    return compile(template, 0, place, scope, error);
}

void template_add_length_gap(Template *template)
{
    add_piece(template, (Piece){.kind = PIECE_LENGTH, .at = template->text.length});
}

void template_add_target_gap(Template *template)
{
    add_piece(template, (Piece){.kind = PIECE_TARGET, .at = template->text.length});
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

static char *put_piece(char *out, const Piece *piece, Filling *filling)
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
    }
    return out;
}

Span template_fill(const Template *template, Filling *filling, char *out)
{
    const char *text = template->text.data;
    char *end = out;
    size_t from = 0;
    for (size_t i = 0; i < template->piece_count; i++) {
        const Piece *piece = &template->pieces[i];
        end = put_span(end, (Span){text + from, piece->at - from});
        end = put_piece(end, piece, filling);
        from = piece->at + piece->length;
    }
    if (from < template->text.length)
        end = put_span(end, (Span){text + from, template->text.length - from});
    return (Span){out, (size_t)(end - out)};
}

void template_free(Template *template)
{
    buffer_free(&template->text);
    free(template->pieces);
    *template = (Template){0};
}
