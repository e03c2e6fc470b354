#include "request/transcript.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "request/client/jar.h"
#include "request/credentials.h"
#include "request/fields.h"
#include "request/key_shape.h"

enum { BODY_MAX_BYTES = 64 * 1024, WIRE_MAX_BYTES = 256 * 1024, CAPTURE_MAX_BYTES = 200 };

/* The response is kept as it came and masked as a whole, since a key may span two reads. */
typedef struct Recorded {
    Transcript shown;
    struct Recorded *next;
    Secrets secrets;
    Buffer wire;   /* the bytes of HTTP/1.1 or WebSocket; HTTP/2 leaves it empty */
    Buffer fields; /* as the protocol read them: those of the head, then the trailers */
    size_t fields_before_body;
    Buffer body;
    uint64_t wire_bytes, body_bytes; /* before the cut */
} Recorded;

static Recorded *add_exchange(Recording *recording)
{
    Recorded *exchange = memory_new(1, sizeof *exchange);
    if (recording->last) {
        recording->last->next = exchange;
        recording->last->shown.next = &exchange->shown;
    } else {
        recording->first = exchange;
    }
    recording->is_open = true;
    return recording->last = exchange;
}

void transcript_add_request(Recording *recording, const Catalog *catalog, const Request *request,
                            unsigned hop)
{
    if (recording->is_open && recording->count)
        return;
    if (++recording->count > TRANSCRIPT_MAX_EXCHANGES) {
        recording->last->shown.left_out++;
        return;
    }
    Recorded *exchange = recording->is_open ? recording->last : add_exchange(recording);
    exchange->secrets = catalog_secrets(catalog, request);
    secrets_add_all(&exchange->secrets, recording->captured);
    Masking masking = {0};
    secrets_add_all(&masking.secrets, catalog->patterns[request->tag].variables);
    secrets_add_all(&masking.secrets, recording->captured);
    Transcript *shown = &exchange->shown;
    shown->step = catalog->journey_count ? catalog->entry_names[request->entry] : NULL;
    shown->hop = hop;
    Span body = request->body;
    shown_request_head(&shown->request_head, request->head, masking);
    shown_text(&shown->request_body, span_take(&body, BODY_MAX_BYTES), masking);
    shown->request_body_bytes = shown->request_body.length + body.length;
    secrets_free(&masking.secrets);
}

void transcript_add_wire(Recording *recording, Span bytes)
{
    if (!recording->first) /* a WebSocket's handshake is answered before any message is made */
        add_exchange(recording);
    if (!recording->is_open)
        return;
    Recorded *exchange = recording->last;
    exchange->wire_bytes += bytes.length;
    buffer_append(&exchange->wire, span_take(&bytes, WIRE_MAX_BYTES - exchange->wire.length));
}

void transcript_add_field(Recording *recording, Span name, Span value)
{
    if (!recording->is_open)
        return;
    Recorded *exchange = recording->last;
    fields_add(&exchange->fields, name, value);
    exchange->fields_before_body += !exchange->body_bytes;
    if (span_equal_nocase(name, SPAN("Set-Cookie"))) { /* the page may repeat it */
        jar_split(value, &name, &value);
        secrets_add_words(&exchange->secrets, value);
    }
}

void transcript_add_body(Recording *recording, Span bytes)
{
    if (!recording->is_open)
        return;
    Recorded *exchange = recording->last;
    exchange->body_bytes += bytes.length;
    buffer_append(&exchange->body, span_take(&bytes, BODY_MAX_BYTES - exchange->body.length));
}

static bool is_credential(const Lookup *lookup, Span value)
{
    return lookup->kind == LOOK_COOKIE || credentials_go_by(span_of(lookup->variable_name)) ||
           credentials_go_by(span_of(lookup->subject)) || key_shape_occurs(value);
}

/* A credential is shown by its length here, and by its variable's name wherever else it occurs. */
void transcript_add_capture(Recording *recording, const Lookup *lookup, Span value)
{
    if (!recording->is_open)
        return;
    Recorded *exchange = recording->last;
    Buffer *lines = &exchange->shown.captures, masked = {0};
    if (is_credential(lookup, value)) {
        char *placeholder = memory_printf("{{%s}}", lookup->variable_name);
        secrets_add_variable(&recording->captured, value, span_of(placeholder));
        secrets_add_variable(&exchange->secrets, value, span_of(placeholder));
        free(placeholder);
        buffer_printf(&masked, "*** (%zu bytes)", value.length);
    } else {
        shown_text(&masked, value, (Masking){.secrets = exchange->secrets});
    }
    Span rest = buffer_span(&masked);
    buffer_printf(lines, "%s = ", lookup->variable_name);
    text_append_printable(lines, span_take(&rest, CAPTURE_MAX_BYTES));
    buffer_append(lines, rest.length ? SPAN("...\n") : SPAN("\n"));
    buffer_free(&masked);
}

void transcript_end(Recording *recording, unsigned status)
{
    if (!recording->is_open)
        return;
    recording->last->shown.status = status;
    recording->last->shown.answered = true;
    recording->is_open = false;
}

/* Takes lines through the blank one, or all that there is, and counts the fields among them. */
static Span take_head(Span *wire, size_t *field_count)
{
    Span whole = *wire;
    span_cut(wire, '\n');
    *field_count = 0;
    for (Span line; span_trim(line = span_cut(wire, '\n')).length;)
        *field_count += !isblank((unsigned char)*line.data); /* else it continues a field */
    return span_take(&whole, whole.length - wire->length);
}

/* Takes the final head and any interim ones before it, such as a 103. */
static Span take_heads(Span *wire, size_t *field_count)
{
    Span whole = *wire, status;
    do {
        status = take_head(wire, field_count);
        span_cut(&status, ' ');
    } while (span_starts_with(status, SPAN("1")) && !span_starts_with(status, SPAN("101")));
    return span_take(&whole, whole.length - wire->length);
}

static Span take_fields(Span *fields, size_t count)
{
    Span whole = *fields;
    for (size_t i = 0; i < count; i++)
        span_cut(fields, '\n');
    return span_take(&whole, whole.length - fields->length);
}

/*
 * The head comes from the wire where there is one, so that a line that could not be read shows too.
 * The body is shown without its framing, unless the response was broken off: the fault may lie in
 * that framing.
 */
static void show_response(Recorded *exchange)
{
    Transcript *shown = &exchange->shown;
    Span wire = buffer_span(&exchange->wire), trailers = buffer_span(&exchange->fields);
    Span body = buffer_span(&exchange->body);
    uint64_t cut_bytes = exchange->body_bytes - body.length;
    size_t head_field_count = exchange->fields_before_body;
    shown->has_status_line = wire.length > 0;
    Span heads = shown->has_status_line ? take_heads(&wire, &head_field_count) : (Span){0};
    Span fields = take_fields(&trailers, head_field_count);
    if (shown->has_status_line && !shown->answered) {
        body = wire;
        cut_bytes = exchange->wire_bytes - exchange->wire.length;
        trailers = (Span){0};
    }
    Masking masking = {.secrets = exchange->secrets};
    shown->response_head.length = shown->response_body.length = shown->response_trailers.length = 0;
    shown_response_head(&shown->response_head, shown->has_status_line ? heads : fields, masking);
    shown_text(&shown->response_body, body, masking);
    shown_response_head(&shown->response_trailers, trailers, masking);
    shown->response_body_bytes = shown->response_body.length + cut_bytes;
}

const Transcript *transcript_show(Recording *recording)
{
    static const Transcript NOTHING;
    for (Recorded *exchange = recording->first; exchange; exchange = exchange->next)
        show_response(exchange);
    return recording->first ? &recording->first->shown : &NOTHING;
}

void transcript_free(Recording *recording)
{
    for (Recorded *exchange; (exchange = recording->first); free(exchange)) {
        recording->first = exchange->next;
        Transcript *shown = &exchange->shown;
        Buffer *buffers[] = {
            &shown->request_head,  &shown->request_body,      &shown->response_head,
            &shown->response_body, &shown->response_trailers, &shown->captures,
            &exchange->wire,       &exchange->fields,         &exchange->body};
        for (size_t i = 0; i < COUNT_OF(buffers); i++)
            buffer_free(buffers[i]);
        secrets_free(&exchange->secrets);
    }
    secrets_free(&recording->captured);
}
