#include "base/file.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

enum { READ_STEP_BYTES = 64 * 1024 };

static bool is_standard_stream(const char *path)
{
    return strcmp(path, "-") == 0;
}

bool file_read(const char *path, size_t limit_bytes, Buffer *out, Error *error)
{
    FILE *file = is_standard_stream(path) ? stdin : fopen(path, "rbe");
    if (!file)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    struct stat about;
    bool too_large = fstat(fileno(file), &about) == 0 && (size_t)about.st_size > limit_bytes;
    for (size_t before = out->length; !too_large && !feof(file) && !ferror(file);) {
        out->length += fread(buffer_reserve(out, READ_STEP_BYTES), 1, READ_STEP_BYTES, file);
        too_large = out->length - before > limit_bytes;
    }
    int failure = ferror(file) ? errno : 0;
    if (file != stdin)
        fclose(file);
    if (too_large)
        return error_set(error, "%s is larger than the limit of %s", path,
                         units_size((double)limit_bytes).text);
    return !failure || error_set(error, "cannot read %s: %s", path, strerror(failure));
}

bool file_read_text(const char *path, size_t limit_bytes, Buffer *out, Span *text, Error *error)
{
    size_t before = out->length;
    if (!file_read(path, limit_bytes, out, error))
        return false;
    *text = (Span){buffer_text(out) + before, out->length - before};
    if (span_starts_with(*text, SPAN("\xff\xfe")) || span_starts_with(*text, SPAN("\xfe\xff")))
        return error_set(error, "%s is UTF-16: save it as UTF-8", path);
    if (span_starts_with(*text, SPAN("\xef\xbb\xbf")))
        span_take(text, 3);
    return true;
}

static bool cannot_write(const char *path, Error *error)
{
    return error_set(error, "cannot write %s: %s",
                     is_standard_stream(path) ? "standard output" : path, strerror(errno));
}

/* A device, a pipe or a name for an open descriptor must be written to, not replaced. */
static bool is_written_in_place(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 &&
           (!S_ISREG(about.st_mode) || span_starts_with(span_of(path), SPAN("/dev/std")) ||
            span_starts_with(span_of(path), SPAN("/dev/fd/")));
}

/* The file that `path` leads to, so that a symbolic link survives a write. */
static char *destination(const char *path)
{
    char *real = realpath(path, NULL);
    return real ? real : span_copy(span_of(path));
}

bool file_check_writable(const char *path, Error *error)
{
    if (is_standard_stream(path))
        return true;
    struct stat about;
    bool exists = stat(path, &about) == 0;
    if (!*path || path[strlen(path) - 1] == '/' || (exists && S_ISDIR(about.st_mode)))
        return error_set(error, "cannot write '%s': a file's name is needed", path);
    if (exists && access(path, W_OK) != 0)
        return cannot_write(path, error);
    if (is_written_in_place(path))
        return true;
    char *real = destination(path), *folder = memory_printf("%s/.", dirname(real));
    bool writable = access(folder, W_OK | X_OK) == 0 || cannot_write(path, error);
    free(folder);
    free(real);
    return writable;
}

/* Closes the file, unless it is standard output. */
static bool write_and_close(FILE *file, Span content)
{
    if (!file)
        return false;
    bool written = !content.length || fwrite(content.data, content.length, 1, file) == 1;
    return (file == stdout ? fflush(file) : fclose(file)) == 0 && written;
}

bool file_write(const char *path, Span content, Error *error)
{
    if (is_standard_stream(path))
        return write_and_close(stdout, content) || cannot_write(path, error);
    if (is_written_in_place(path))
        return write_and_close(fopen(path, "abe"), content) || cannot_write(path, error);

    char *real = destination(path), *draft = memory_printf("%s.%d.part", real, getpid());
    FILE *file = fopen(draft, "wbxe");
    struct stat old;
    if (file && stat(real, &old) == 0)
        fchmod(fileno(file), old.st_mode);
    bool written =
        (write_and_close(file, content) && rename(draft, real) == 0) || cannot_write(path, error);
    if (!written && file)
        unlink(draft);
    free(draft);
    free(real);
    return written;
}
