/* The body of a request in a .http file: inline, from files, or both. */
#include <libgen.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "request/fields.h"
#include "request/formats/mix_reader.h"

static char *beside(const char *file, Span path)
{
    if (span_starts_with(path, SPAN("/")))
        return span_copy(path);
    char *copy = span_copy(span_of(file));
    char *joined = memory_printf("%s/%.*s", dirname(copy), SPAN_ARGS(path));
    free(copy);
    return joined;
}

/* "< file" is the file's bytes; "<@ file" is its text with variables replaced. */
static bool include(MixReader *reader, Span line, Buffer *body)
{
    bool expands = span_equal(span_cut(&line, ' '), SPAN("<@"));
    if (!mix_expand(reader, &line))
        return false;
    char *path = beside(reader->lines.path, span_trim(line));
    size_t before = body->length, number = 1;
    Buffer content = {0};
    Span text;
    bool ok = expands
                  ? file_read_text(path, INPUT_MAX_FILE_BYTES, &content, &text, reader->error) &&
                        variables_expand(&reader->variables, text, body, reader->error)
                  : file_read(path, SOURCE_MAX_BODY_BYTES, body, reader->error);
    text = (Span){buffer_text(body) + before, body->length - before};
    ok = ok && (template_check(text, &reader->catalog->scope, &number, reader->error) ||
                input_blame(path, number, reader->error));
    buffer_free(&content);
    free(path);
    reader->included_bytes += text.length;
    return ok && (reader->included_bytes <= SOURCE_MAX_BODY_BYTES ||
                  error_set(reader->error, "the bodies are larger than the limit of 1 GiB in all"));
}

static bool is_handler(Span line)
{
    bool names_script =
        line.length > 3 && span_equal((Span){line.data + line.length - 3, 3}, SPAN(".js"));
    return span_starts_with(line, SPAN("> {%")) || span_starts_with(line, SPAN(">> ")) ||
           span_starts_with(line, SPAN(">>! ")) ||
           (span_starts_with(line, SPAN("> ")) && names_script);
}

static bool add_line(MixReader *reader, Span line, Buffer *body)
{
    if (is_handler(span_trim(line)))
        return error_set(reader->error,
                         "response handlers are not run: use '# @expect', or --script");
    if (span_starts_with(line, SPAN("< ")) || span_starts_with(line, SPAN("<@ ")))
        return include(reader, line, body);
    if (!mix_expand(reader, &line))
        return false;
    buffer_append(body, line);
    return true;
}

/* "<> file" is an editor's link to a response that it saved. */
static bool is_content(Span line)
{
    line = span_trim(line);
    bool defines = span_starts_with(line, SPAN("@")) && memchr(line.data, '=', line.length);
    return line.length && !mix_is_comment(line) && !defines && !span_starts_with(line, SPAN("<> "));
}

/* The number of the body's last line, or 0: blank lines and comments after it are not sent. */
static size_t last_line(MixReader reader)
{
    size_t last = 0;
    for (Span line; mix_next_line(&reader, &line);)
        last = is_content(line) ? reader.lines.number : last;
    return last;
}

static bool type_begins(const MixReader *reader, const Draft *draft, Span prefix)
{
    Span type = fields_find(buffer_span(&draft->fields), "Content-Type");
    if (!type.data)
        type = fields_find(buffer_span(&reader->catalog->fields), "Content-Type");
    return span_equal_nocase(span_take(&type, prefix.length), prefix);
}

/* A comment is content in most bodies, but cannot be in JSON. */
static bool is_json(MixReader reader, const Draft *draft)
{
    Span line = {0};
    while (mix_next_line(&reader, &line) && !is_content(line))
        continue;
    line = span_trim(line);
    return type_begins(&reader, draft, SPAN("application/json")) ||
           (!type_begins(&reader, draft, SPAN("text/")) && span_starts_with(line, SPAN("{")));
}

/* Line ends do not depend on how the file was saved: CRLF in multipart, none in a form, else LF. */
bool mix_read_body(MixReader *reader, MixBlock *block)
{
    Draft *draft = &block->draft;
    bool is_multipart = type_begins(reader, draft, SPAN("multipart/"));
    bool is_form = type_begins(reader, draft, SPAN("application/x-www-form-urlencoded"));
    Span line_end = is_multipart ? SPAN("\r\n") : is_form ? SPAN("") : SPAN("\n");
    bool has_comments = is_form || is_json(*reader, draft);
    size_t last = last_line(*reader);
    for (Span line; mix_next_line(reader, &line);) {
        Span trimmed = span_trim(line);
        if (reader->lines.number > last || (has_comments && mix_is_comment(trimmed))) {
            variables_define(&reader->variables, trimmed);
            if (mix_is_comment(trimmed) && !mix_read_comment(reader, block, trimmed))
                return false;
        } else if (draft->has_body || trimmed.length) {
            buffer_append(&draft->body, draft->has_body ? line_end : SPAN(""));
            draft->has_body = true;
            if (!add_line(reader, is_form ? trimmed : line, &draft->body))
                return false;
        }
    }
    if (is_multipart && draft->has_body)
        buffer_append(&draft->body, line_end);
    return true;
}
