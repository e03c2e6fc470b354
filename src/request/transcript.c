/* The first exchange, kept for --debug. */
#include "request/credentials.h"
#include "request/fields.h"
#include "request/input.h"
#include "request/state.h"

enum { BODY_MAX_BYTES = 64 * 1024, SECRET_MIN_BYTES = 7 /* longer than "Bearer" */ };

static void keep_secrets(Buffer *secrets, Span head)
{
    span_cut(&head, '\n');
    for (Field field; fields_next(&head, &field);) {
        if (!credentials_go_by(field.name))
            continue;
        for (; field.value.length; span_take(&field.value, 1)) {
            Span word = input_take_until(&field.value, " ,;=\"");
            if (word.length >= SECRET_MIN_BYTES)
                buffer_printf(secrets, "%.*s\n", SPAN_ARGS(word));
        }
    }
}

/* A server may repeat a credential under any name, as in "invalid key abc". */
static void mask_repeats(Buffer *text, Span secrets)
{
    while (secrets.length) {
        Span secret = span_cut(&secrets, '\n'), rest = buffer_span(text);
        Buffer masked = {0};
        for (const char *found;
             rest.length && (found = memmem(rest.data, rest.length, secret.data, secret.length));) {
            buffer_append(&masked, span_take(&rest, (size_t)(found - rest.data)));
            buffer_append(&masked, CREDENTIALS_MASK);
            span_take(&rest, secret.length);
        }
        buffer_append(&masked, rest);
        buffer_free(text);
        *text = masked;
    }
}

void transcript_add_request(Transcript *transcript, const Request *request)
{
    if (transcript->request_head.length)
        return;
    Span body = request->body;
    keep_secrets(&transcript->secrets, request->head);
    credentials_mask_head(&transcript->request_head, request->head);
    credentials_mask_body(&transcript->request_body, span_take(&body, BODY_MAX_BYTES));
    transcript->request_body_bytes = transcript->request_body.length + body.length;
}

void transcript_add_field(Transcript *transcript, Span name, Span value)
{
    buffer_printf(&transcript->response_fields, "%.*s: ", SPAN_ARGS(name));
    credentials_mask_field(&transcript->response_fields, name, value);
    buffer_append(&transcript->response_fields, SPAN("\n"));
}

void transcript_add_body(Transcript *transcript, Buffer *unmasked, Span bytes)
{
    Span kept = span_take(&bytes, BODY_MAX_BYTES - unmasked->length);
    transcript->response_body_bytes += kept.length + bytes.length;
    buffer_append(unmasked, kept);
}

void transcript_end(Transcript *transcript, Span unmasked, unsigned status)
{
    credentials_mask_body(&transcript->response_body, unmasked);
    mask_repeats(&transcript->response_fields, buffer_span(&transcript->secrets));
    mask_repeats(&transcript->response_body, buffer_span(&transcript->secrets));
    transcript->response_body_bytes += transcript->response_body.length - unmasked.length;
    transcript->status = status;
    transcript->answered = true;
}

void transcript_free(Transcript *transcript)
{
    buffer_free(&transcript->request_head);
    buffer_free(&transcript->request_body);
    buffer_free(&transcript->response_fields);
    buffer_free(&transcript->response_body);
    buffer_free(&transcript->secrets);
}
