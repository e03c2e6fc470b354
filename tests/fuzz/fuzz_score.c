/* Result files, parted by NULs, through ranking to every view of the board. */
#include <stdlib.h>

#include "bench/score/board.h"
#include "result/json/json.h"

static bool add_files(Ranking *ranking, Span rest, Error *error)
{
    bool added = true;
    while (added && rest.length) {
        json_t *root = saved_parse("fuzz.json", span_cut(&rest, '\0'), SAVED_SUMMARY, error);
        added = root && entrants_add_file(&ranking->entrants, "fuzz.json", root, error);
        json_decref(root);
        ranking->file_count++;
    }
    return added;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Ranking ranking = {0};
    Error error;
    if (add_files(&ranking, (Span){(const char *)data, size}, &error) &&
        ranking_make(&ranking, NULL, &error)) {
        for (size_t i = 0; i < ranking.entrants.count; i++) {
            const Standing *standing = &ranking.standings[i];
            if (standing->score < 0 || standing->score > 100 ||
                (standing->rank && !(standing->score >= 0)))
                abort();
        }
        Buffer out = {0};
        board_text(&ranking, true, &out);
        board_markdown(&ranking, &out);
        board_json(&ranking, &out);
        board_html(&ranking, &out);
        buffer_free(&out);
    }
    ranking_free(&ranking);
    return 0;
}
