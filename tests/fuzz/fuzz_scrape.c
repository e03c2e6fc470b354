/* Whatever a scraper sends, and however it is split, it gets the same one of four answers. */
#include <stdlib.h>

#include "report/live/scrape.h"

static Buffer answer_in_pieces(Span request, size_t piece_bytes)
{
    Scrape scrape = {0};
    Buffer answer = {0};
    while (request.length && !answer.length)
        if (scrape_take(&scrape, span_take(&request, piece_bytes)))
            scrape_answer(&scrape, SPAN("tactus_running 1\n"), &answer);
    unsigned status = scrape.status;
    if (answer.length && status != 200 && status != 400 && status != 404 && status != 405)
        abort();
    scrape_free(&scrape);
    return answer;
}

/* The first byte chooses the split. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    Span request = {(const char *)data + 1, size - 1};
    Buffer whole = answer_in_pieces(request, SIZE_MAX),
           split = answer_in_pieces(request, 1 + (size_t)data[0]);
    if (!span_equal(buffer_span(&whole), buffer_span(&split)))
        abort();
    buffer_free(&whole);
    buffer_free(&split);
    return 0;
}
