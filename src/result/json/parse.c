/* From a file's bytes to JSON. */
#include "base/file.h"
#include "result/json/json.h"

enum { FILE_LIMIT_BYTES = 128 << 20 };

/* What a summary leaves out. These are nearly all of a result's bytes. */
static bool is_bulky(Span key)
{
    return span_equal(key, SPAN("runs")) || span_equal(key, SPAN("steps")) ||
           span_equal(key, SPAN("entries")) || span_equal(key, SPAN("stages")) ||
           span_equal(key, SPAN("detail"));
}

/* The place of the quote that closes the string which opens at `open`, or the text's length. */
static size_t string_end(Span text, size_t open)
{
    for (size_t at = open;;) {
        const char *quote = memchr(text.data + at + 1, '"', text.length - at - 1);
        if (!quote)
            return text.length;
        at = (size_t)(quote - text.data);
        size_t backslashes = 0;
        while (text.data[at - 1 - backslashes] == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return at;
    }
}

/*
 * Copies the text with the bulky members of its top object emptied. A file that was cut short
 * stays unbalanced, so the parser still refuses it.
 */
static void skim(Span text, Buffer *out)
{
    size_t depth = 0, kept_from = 0;
    bool bulky = false;
    for (size_t at = 0; at < text.length; at++) {
        char byte = text.data[at];
        if (byte == '"') {
            size_t end = string_end(text, at);
            if (depth == 1)
                bulky = is_bulky((Span){text.data + at + 1, end - at - 1});
            at = end;
        } else if ((byte == '{' || byte == '[') && ++depth == 2 && bulky) {
            buffer_append(out, (Span){text.data + kept_from, at + 1 - kept_from});
            kept_from = text.length;
        } else if ((byte == '}' || byte == ']') && --depth == 1 && bulky) {
            kept_from = at;
        }
    }
    buffer_append(out, (Span){text.data + kept_from, text.length - kept_from});
}

json_t *saved_parse(const char *path, Span text, SavedDepth depth, Error *error)
{
    if (!span_trim(text).length) {
        error_format(error, "%s is empty, not a result", path);
        return NULL;
    }
    json_error_t fault;
    json_t *root = NULL;
    if (depth == SAVED_SUMMARY) {
        Buffer summary = {0};
        skim(text, &summary);
        root = json_loadb(summary.data, summary.length, JSON_REJECT_DUPLICATES, &fault);
        buffer_free(&summary);
    }
    /* After a summary's failure too, since only the whole text has the right line numbers. */
    if (!root)
        root = json_loadb(text.data, text.length, JSON_REJECT_DUPLICATES, &fault);
    if (root)
        return root;
    if (*span_trim(text).data != '{')
        error_format(error, "%s:%d: not a JSON result: save one with --format json", path,
                     fault.line);
    else if (json_error_code(&fault) == json_error_premature_end_of_input ||
             (size_t)fault.position == text.length)
        error_format(error, "%s:%d: the file is truncated or broken at its end: %s", path,
                     fault.line, fault.text);
    else
        error_format(error, "%s:%d: not a JSON result: %s", path, fault.line, fault.text);
    return NULL;
}

json_t *saved_parse_file(const char *path, SavedDepth depth, Error *error)
{
    Buffer content = {0};
    Span text;
    json_t *root = file_read_text(path, FILE_LIMIT_BYTES, &content, &text, error)
                       ? saved_parse(path, text, depth, error)
                       : NULL;
    buffer_free(&content);
    return root;
}
