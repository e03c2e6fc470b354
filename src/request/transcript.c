/* The first exchange, kept for --debug. */
#include "request/credentials.h"
#include "request/state.h"

enum { BODY_MAX_BYTES = 64 * 1024 };

void transcript_add_request(Transcript *transcript, const Request *request)
{
    if (transcript->request_head.length)
        return;
    Span body = request->body;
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
}
