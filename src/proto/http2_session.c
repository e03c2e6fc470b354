#include "proto/http2_session.h"

char *http2_queue_frame(Http2Session *session, Http2Frame frame)
{
    char *room = buffer_reserve(&session->control, HTTP2_FRAME_HEADER_BYTES + frame.length);
    session->control.length += HTTP2_FRAME_HEADER_BYTES + frame.length;
    http2_write_header(room, frame);
    return room + HTTP2_FRAME_HEADER_BYTES;
}

static void queue_number(Http2Session *session, uint8_t type, int32_t stream_id, uint32_t number)
{
    Http2Frame frame = {.length = sizeof number, .stream_id = stream_id, .type = type};
    http2_write_number(http2_queue_frame(session, frame), sizeof number, number);
}

void http2_widen_window(Http2Session *session, int32_t stream_id, uint32_t bytes)
{
    queue_number(session, NGHTTP2_WINDOW_UPDATE, stream_id, bytes);
}

Exchange *http2_reset(Http2Session *session, Http2Stream *stream, uint32_t code)
{
    queue_number(session, NGHTTP2_RST_STREAM, stream->id, code);
    return http2_streams_end(&session->streams, stream);
}

Exchange *http2_first_waiting(const Http2Session *session)
{
    ListNode *node = &session->client->exchanges;
    for (uint32_t i = 0; i < session->waiting_count; i++)
        node = node->previous;
    return CONTAINER_OF(node, Exchange, node);
}

void http2_go_away(Http2Session *session)
{
    Client *client = session->client;
    session->going_away = client->draining = true;
    ListNode *node = session->waiting_count ? &http2_first_waiting(session)->node : NULL;
    for (; session->waiting_count; session->waiting_count--) {
        Exchange *exchange = CONTAINER_OF(node, Exchange, node);
        node = node->next;
        session->context->events.refused(session->context, client, exchange);
    }
}
