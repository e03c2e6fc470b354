/* Result files, parted by NULs, through ranking to every view of the board. */
#include <stdlib.h>

#include "bench/score/board.h"
#include "result/json/json.h"

static bool add_files(Field *field, Span rest, Error *error)
{
    bool added = true;
    while (added && rest.length) {
        json_t *root = saved_parse("fuzz.json", span_cut(&rest, '\0'), SAVED_SUMMARY, error);
        added = root && entrants_add_file(&field->entrants, "fuzz.json", root, error);
        json_decref(root);
        field->file_count++;
    }
    return added;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Field field = {0};
    Error error;
    if (add_files(&field, (Span){(const char *)data, size}, &error) &&
        field_rank(&field, NULL, &error)) {
        for (size_t i = 0; i < field.entrants.count; i++) {
            const Standing *standing = &field.standings[i];
            if (standing->score < 0 || standing->score > 100 ||
                (standing->rank && !(standing->score >= 0)))
                abort();
        }
        Buffer out = {0};
        board_text(&field, true, &out);
        board_markdown(&field, &out);
        board_json(&field, &out);
        board_html(&field, &out);
        buffer_free(&out);
    }
    field_free(&field);
    return 0;
}
