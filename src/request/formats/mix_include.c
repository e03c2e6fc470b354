/* The files that a body in a .http file takes in. */
#include <iconv.h>
#include <libgen.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "request/formats/mix_reader.h"

/* Takes the "<", "<@" or "<@encoding" that a line begins with, and leaves the path. */
static Span take_mark(Span *line)
{
    Span mark = input_take_until(line, " \t");
    *line = span_trim(*line);
    return mark;
}

bool mix_is_include(Span line)
{
    Span mark = take_mark(&line);
    return line.length && (span_equal(mark, SPAN("<")) ||
                           (span_starts_with(mark, SPAN("<@")) && !input_holds(mark, '>')));
}

static char *beside(const char *file, Span path)
{
    if (span_starts_with(path, SPAN("/")))
        return span_copy(path);
    char *copy = span_copy(span_of(file));
    char *joined = memory_printf("%s/%.*s", dirname(copy), SPAN_ARGS(path));
    free(copy);
    return joined;
}

static bool append_as_utf8(Buffer *out, Buffer *bytes, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    size_t unread = bytes->length, most = 4 * unread + 1, room = most;
    char *from = bytes->data, *to = buffer_reserve(out, most);
    bool ok = iconv(converter, &from, &unread, &to, &room) != (size_t)-1;
    out->length += most - room;
    iconv_close(converter);
    return ok;
}

/* As in VS Code, the encoding says how the file was saved, and its text is sent as UTF-8. */
static bool append_text(MixReader *reader, const char *path, Span typed_encoding, Buffer *body)
{
    char *encoding = span_copy(typed_encoding.length ? typed_encoding : SPAN("UTF-8"));
    Buffer bytes = {0}, converted = {0};
    bool ok = file_read(path, INPUT_MAX_FILE_BYTES, &bytes, reader->error) &&
              (append_as_utf8(&converted, &bytes, encoding) ||
               error_set(reader->error,
                         "cannot read %s as %s: name its encoding, as in '<@latin1', or send "
                         "its bytes with '<'",
                         path, encoding));
    Span text = file_without_bom(buffer_span(&converted));
    ok = ok && (variables_expand(&reader->variables, text, body, reader->error) ||
                error_set(reader->error, "in %s, %s", path, reader->error->text));
    buffer_free(&bytes);
    buffer_free(&converted);
    free(encoding);
    return ok;
}

/* JetBrains' client replaces variables in such a file too, and VS Code's does not. */
static bool append_bytes(MixReader *reader, const char *path, Buffer *body)
{
    size_t before = body->length;
    if (!file_read(path, SOURCE_MAX_BODY_BYTES, body, reader->error))
        return false;
    Span bytes = {buffer_text(body) + before, body->length - before};
    Span name = variables_first_known(&reader->variables, bytes);
    return !name.length || reader->catalog->scope.literal || !input_is_utf8(bytes) ||
           error_set(reader->error,
                     "%s holds {{%.*s}}, which only some editors replace: write '<@' to replace "
                     "it, or give --no-placeholders to send it",
                     path, SPAN_ARGS(name));
}

bool mix_include(MixReader *reader, Span line, Buffer *body)
{
    Span mark = take_mark(&line);
    if (!mix_expand(reader, &line))
        return false;
    char *path = beside(reader->lines.path, line);
    size_t before = body->length, number = 1;
    bool is_text = span_equal(span_take(&mark, 2), SPAN("<@"));
    bool ok = is_text ? append_text(reader, path, mark, body) : append_bytes(reader, path, body);
    Span added = {buffer_text(body) + before, body->length - before};
    ok = ok && (template_check(added, &reader->catalog->scope, &number, reader->error) ||
                input_blame(path, number, reader->error));
    free(path);
    reader->included_bytes += added.length;
    return ok && (reader->included_bytes <= SOURCE_MAX_BODY_BYTES ||
                  error_set(reader->error, "the bodies are larger than the limit of 1 GiB in all"));
}
