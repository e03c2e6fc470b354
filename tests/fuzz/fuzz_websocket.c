/* Frames from either end must scan the same however they are split; a 101 must not crash. */
#include "../unit/websocket_transcript.h"
#include "proto/websocket_upgrade.h"

static void scan_as_upgrade(Span bytes)
{
    WebsocketOpening opening;
    websocket_opening_init(&opening, SPAN("GET / HTTP/1.1\r\nSec-WebSocket-Protocol: a\r\n\r\n"));
    WebsocketUpgrade upgrade;
    websocket_upgrade_init(&upgrade, (const uint8_t *)"the sample nonce");
    Error detail;
    websocket_upgrade_take(&upgrade, &opening, &bytes, &detail);
    websocket_upgrade_free(&upgrade);
    websocket_opening_free(&opening);
}

/* The first byte chooses the end and the split. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    Span bytes = {(const char *)data + 1, size - 1};
    bool scans_client = data[0] & 1;
    Buffer whole = websocket_transcript(bytes, scans_client, SIZE_MAX);
    Buffer split = websocket_transcript(bytes, scans_client, 1 + (data[0] >> 1));
    if (!span_equal(buffer_span(&whole), buffer_span(&split)))
        abort();
    buffer_free(&whole);
    buffer_free(&split);
    scan_as_upgrade(bytes);
    return 0;
}
