#include "request/transcript.h"

#include <ctype.h>

#include "request/fields.h"

enum { BODY_MAX_BYTES = 64 * 1024, WIRE_MAX_BYTES = 256 * 1024 };

void transcript_add_request(Recording *recording, const Catalog *catalog, const Request *request)
{
    Transcript *shown = &recording->shown;
    if (shown->request_head.length)
        return;
    recording->secrets = catalog_secrets(catalog, request);
    Masking masking = {.secrets = catalog->patterns[request->tag].variables};
    Span body = request->body;
    shown_request_head(&shown->request_head, request->head, masking);
    shown_text(&shown->request_body, span_take(&body, BODY_MAX_BYTES), masking);
    shown->request_body_bytes = shown->request_body.length + body.length;
}

void transcript_add_wire(Recording *recording, Span bytes)
{
    recording->wire_bytes += bytes.length;
    buffer_append(&recording->wire, span_take(&bytes, WIRE_MAX_BYTES - recording->wire.length));
}

void transcript_add_field(Recording *recording, Span name, Span value)
{
    fields_add(&recording->fields, name, value);
    recording->fields_before_body += !recording->body_bytes;
}

void transcript_add_body(Recording *recording, Span bytes)
{
    recording->body_bytes += bytes.length;
    buffer_append(&recording->body, span_take(&bytes, BODY_MAX_BYTES - recording->body.length));
}

void transcript_end(Recording *recording, unsigned status)
{
    recording->shown.status = status;
    recording->shown.answered = true;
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
const Transcript *transcript_show(Recording *recording)
{
    Transcript *shown = &recording->shown;
    Span wire = buffer_span(&recording->wire), trailers = buffer_span(&recording->fields);
    Span body = buffer_span(&recording->body);
    uint64_t cut_bytes = recording->body_bytes - body.length;
    size_t head_field_count = recording->fields_before_body;
    shown->has_status_line = wire.length > 0;
    Span heads = shown->has_status_line ? take_heads(&wire, &head_field_count) : (Span){0};
    Span fields = take_fields(&trailers, head_field_count);
    if (shown->has_status_line && !shown->answered) {
        body = wire;
        cut_bytes = recording->wire_bytes - recording->wire.length;
        trailers = (Span){0};
    }
    Masking masking = {.secrets = recording->secrets};
    shown->response_head.length = shown->response_body.length = shown->response_trailers.length = 0;
    shown_response_head(&shown->response_head, shown->has_status_line ? heads : fields, masking);
    shown_text(&shown->response_body, body, masking);
    shown_response_head(&shown->response_trailers, trailers, masking);
    shown->response_body_bytes = shown->response_body.length + cut_bytes;
    return shown;
}

void transcript_free(Recording *recording)
{
    buffer_free(&recording->shown.request_head);
    buffer_free(&recording->shown.request_body);
    buffer_free(&recording->shown.response_head);
    buffer_free(&recording->shown.response_trailers);
    buffer_free(&recording->wire);
    buffer_free(&recording->shown.response_body);
    secrets_free(&recording->secrets);
    buffer_free(&recording->fields);
    buffer_free(&recording->body);
}
