#include "cli/outputs/content.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/draft.h"
#include "base/file.h"
#include "cli/options/options.h"
#include "report/junit.h"
#include "result/json/json.h"

enum { SAMPLE_BYTES = 128 << 20 }; /* no saved result is larger */

static Content content_of_document(const json_t *root)
{
    const json_t *shard = json_object_get(root, "shard");
    if (json_object_get(root, "framework"))
        return (Content){.kind = CONTENT_PUBLISHED};
    if (!json_object_get(root, "tactus_version") ||
        !json_is_integer(json_object_get(root, "schema")))
        return (Content){.kind = CONTENT_JSON};
    if (json_object_get(root, "merge_faults"))
        return (Content){.kind = CONTENT_MERGED};
    if (json_object_get(root, "steps"))
        return (Content){.kind = CONTENT_SEARCH};
    if (json_object_get(root, "runs"))
        return (Content){.kind = CONTENT_BENCHMARK};
    if (json_integer_value(json_object_get(shard, "count")) <= 1)
        return (Content){.kind = CONTENT_RUN};
    return (Content){.kind = CONTENT_SHARD,
                     .shard_index = (uint32_t)json_integer_value(json_object_get(shard, "index"))};
}

static Content content_of_json(Span text)
{
    json_t *root = saved_parse("", text, SAVED_SUMMARY, &(Error){0});
    Content content = content_of_document(root);
    json_decref(root);
    Span opening = content.kind == CONTENT_JSON ? span_cut(&text, ':') : SPAN("");
    for (size_t i = 0, kept = 0; i < opening.length && kept + 1 < sizeof content.opening; i++) {
        if (!isspace((unsigned char)opening.data[i]))
            content.opening[kept++] = opening.data[i];
    }
    return content;
}

/* A line's label is its first word of letters. Figures change from run to run, and labels stay. */
static Content content_of_text(Span text)
{
    Content content = {.kind = CONTENT_TEXT};
    while (text.length) {
        Span line = span_cut(&text, '\n');
        while (line.length && !isalpha((unsigned char)*line.data))
            span_take(&line, 1);
        uint32_t hash = 0;
        while (line.length && isalpha((unsigned char)*line.data))
            hash = (hash + (unsigned char)*span_take(&line, 1).data) * 2654435761U;
        if (hash)
            content.has_label[(uint64_t)hash * CONTENT_LABEL_SLOTS >> 32] = true;
    }
    return content;
}

Content content_of(Span bytes)
{
    if (!bytes.length)
        return (Content){.kind = CONTENT_NONE};
    if (span_starts_with(bytes, SPAN("#!")) || memchr(bytes.data, '\0', bytes.length))
        return (Content){.kind = CONTENT_PROGRAM};
    Span text = span_trim(file_without_bom(bytes));
    if (span_starts_with(text, SPAN("{")) || span_starts_with(text, SPAN("[")))
        return content_of_json(text);
    if (!span_starts_with(text, SPAN("<")))
        return content_of_text(text);
    if (span_starts_with(text, SPAN(JUNIT_OPENING)))
        return (Content){.kind = CONTENT_JUNIT};
    const Span footer = SPAN("<footer>Made by tactus ");
    bool is_ours = memmem(text.data, text.length, footer.data, footer.length);
    return (Content){.kind = is_ours ? CONTENT_PAGE : CONTENT_MARKUP};
}

Content content_of_output(const char *path, Buffer *bytes)
{
    char *destination = draft_destination(path);
    struct stat about;
    Content content = {.kind = CONTENT_NONE};
    if (destination && stat(destination, &about) == 0 && about.st_size > 0) {
        file_peek(destination, SAMPLE_BYTES, bytes);
        /* A file that may not be read is not known to be ours. */
        content =
            bytes->length ? content_of(buffer_span(bytes)) : (Content){.kind = CONTENT_PROGRAM};
    }
    free(destination);
    return content;
}

bool content_is_result(const Content *content)
{
    return content->kind >= CONTENT_RUN;
}

/* Two reports of one command have half of their labels in common or more. Notes have hardly any. */
static bool have_like_labels(const Content *a, const Content *b)
{
    unsigned in_both = 0, in_either = 0;
    for (size_t i = 0; i < CONTENT_LABEL_SLOTS; i++) {
        in_both += a->has_label[i] && b->has_label[i];
        in_either += a->has_label[i] || b->has_label[i];
    }
    return 2 * in_both >= in_either;
}

bool content_is_same_kind(const Content *a, const Content *b)
{
    return a->kind == b->kind && a->shard_index == b->shard_index &&
           strcmp(a->opening, b->opening) == 0 && have_like_labels(a, b);
}

Span content_extension(const char *path)
{
    const char *dot = strrchr(basename(path), '.');
    return span_of(dot ? dot + 1 : "");
}

bool content_is_an_input(const Content *content, const char *path)
{
    return content->kind == CONTENT_TEXT &&
           option_is_among(content_extension(path).data,
                           "lua http rest raw ini env csv tsv har pem crt key proto");
}
