/* Whatever a client sends, and however it is split, the reference server comes to the same end. */
#include "../unit/responder_rig.h"
#include "net/socket_transport.h"

/* The first byte chooses the split. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Outlet *outlet;
    if (!outlet)
        outlet = outlet_new(&BARE_SOCKETS);
    if (!size)
        return 0;
    Span requests = {(const char *)data + 1, size - 1};
    RigOutcome whole = rig_respond(outlet, requests, SIZE_MAX);
    RigOutcome split = rig_respond(outlet, requests, 1 + (size_t)data[0]);
    bool is_cut_off =
        whole.output.length >= RIG_MAX_OUTPUT_BYTES || split.output.length >= RIG_MAX_OUTPUT_BYTES;
    if (!is_cut_off && whole.phase != split.phase)
        abort();
    if (whole.output.length && !span_starts_with(buffer_span(&whole.output), SPAN("HTTP/1.1 ")))
        abort();
    buffer_free(&whole.output);
    buffer_free(&split.output);
    return 0;
}
