#include "base/draft.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum { MAX_LINKS = 40 }; /* as in the kernel */

static bool cannot_write(const char *path, Error *error)
{
    return error_set(error, "cannot write %s: %s",
                     file_is_standard_stream(path) ? "standard output" : path, strerror(errno));
}

/* The path with every link among its folders resolved, for free(). The file need not exist. */
static char *in_real_folder(const char *path)
{
    const char *name = basename(path);
    char *folder = memory_printf("%.*s.", (int)(name - path), path);
    char *real = realpath(folder, NULL);
    char *whole = real ? memory_printf("%s/%s", real, name) : span_copy(span_of(path));
    free(real);
    free(folder);
    return whole;
}

char *draft_destination(const char *path)
{
    struct stat about;
    if (file_is_standard_stream(path) || (stat(path, &about) == 0 && !S_ISREG(about.st_mode)))
        return NULL;
    /* realpath would do, but that it refuses a link to a file that does not exist yet. */
    char *name = in_real_folder(path), target[PATH_MAX];
    ssize_t length;
    for (int links = 0; links < MAX_LINKS && (length = readlink(name, target, PATH_MAX)) > 0;
         links++) {
        /* /dev/stdout and /dev/fd/3 lead here. They name a descriptor that someone holds open. */
        if (span_starts_with(span_of(name), SPAN("/proc/"))) {
            free(name);
            return NULL;
        }
        int folder_length = target[0] == '/' ? 0 : (int)(basename(name) - name);
        char *next = memory_printf("%.*s%.*s", folder_length, name, (int)length, target);
        free(name);
        name = in_real_folder(next);
        free(next);
    }
    return name;
}

bool draft_check(const char *path, Error *error)
{
    if (file_is_standard_stream(path))
        return true;
    struct stat about;
    if (!*basename(path) || (stat(path, &about) == 0 && S_ISDIR(about.st_mode)))
        return error_set(error, "cannot write '%s': a file's name is needed", path);
    if (access(path, W_OK) != 0 && errno != ENOENT)
        return cannot_write(path, error);
    char *folder = draft_destination(path);
    if (!folder)
        return true;
    *basename(folder) = '\0';
    bool writable = access(folder, W_OK | X_OK) == 0 || cannot_write(path, error);
    free(folder);
    return writable;
}

/*
 * Creates the file `before`N`after` for the first N that is free. Returns its name, for free(), or
 * NULL with errno set.
 */
static char *create_numbered(Span before, const char *after, mode_t mode, int *descriptor)
{
    for (unsigned number = 1;; number++) {
        char *name = memory_printf("%.*s%u%s", SPAN_ARGS(before), number, after);
        *descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (*descriptor >= 0)
            return name;
        free(name);
        if (errno != EEXIST)
            return NULL;
    }
}

static void open_temporary(Draft *draft)
{
    const char *destination = draft->destination;
    char *stem =
        memory_printf("%.*s.tactus-", (int)(basename(destination) - destination), destination);
    draft->temporary = create_numbered(span_of(stem), ".part", 0666, &draft->descriptor);
    free(stem);
    struct stat old;
    if (!draft->temporary || stat(destination, &old) != 0)
        return;
    /* Only root may give a file away. For anyone else the new file is their own. */
    __attribute__((unused)) int refused = fchown(draft->descriptor, old.st_uid, old.st_gid);
    fchmod(draft->descriptor, old.st_mode & ACCESSPERMS);
}

bool draft_open(Draft *draft, const char *path, Error *error)
{
    *draft = (Draft){.path = path, .destination = draft_destination(path)};
    if (draft->destination) {
        open_temporary(draft);
    } else if (file_is_standard_stream(path)) {
        fflush(stdout); /* what a script has printed comes first */
        draft->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else {
        draft->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    }
    return draft->descriptor >= 0 || cannot_write(path, error);
}

bool draft_write(Draft *draft, Span content, Error *error)
{
    while (content.length) {
        ssize_t written = write(draft->descriptor, content.data, content.length);
        if (written >= 0)
            span_take(&content, (size_t)written);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){draft->descriptor, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return cannot_write(draft->path, error);
    }
    /* Some file systems find that the disk is full only now. */
    return !draft->destination || fsync(draft->descriptor) == 0 || cannot_write(draft->path, error);
}

static bool move_old_file(Draft *draft, Error *error)
{
    char *stem = memory_printf("%s.~", draft->destination);
    int placeholder;
    draft->backup = create_numbered(span_of(stem), "~", 0666, &placeholder);
    free(stem);
    if (!draft->backup)
        return cannot_write(draft->path, error);
    close(placeholder);
    if (rename(draft->destination, draft->backup) == 0)
        return true;
    cannot_write(draft->path, error);
    draft_drop_backup(draft);
    return false;
}

bool draft_publish(Draft *draft, bool back_up, Error *error)
{
    if (!draft->destination)
        return true;
    assert(draft->temporary);
    if (back_up && !move_old_file(draft, error))
        return false;
    if (rename(draft->temporary, draft->destination) != 0) {
        cannot_write(draft->path, error);
        draft_restore_backup(draft);
        return false;
    }
    free(draft->temporary);
    draft->temporary = NULL;
    return true;
}

void draft_drop_backup(Draft *draft)
{
    if (draft->backup)
        unlink(draft->backup);
    free(draft->backup);
    draft->backup = NULL;
}

void draft_restore_backup(Draft *draft)
{
    if (!draft->backup || rename(draft->backup, draft->destination) != 0)
        return;
    free(draft->backup);
    draft->backup = NULL;
}

void draft_close(Draft *draft)
{
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    if (draft->temporary)
        unlink(draft->temporary);
    free(draft->temporary);
    free(draft->destination);
    free(draft->backup);
    *draft = (Draft){.descriptor = -1};
}

bool draft_write_numbered(const char *before, const char *after, Span content, Error *error)
{
    Draft draft = {0};
    char *name = create_numbered(span_of(before), after, 0600, &draft.descriptor);
    if (!name)
        return error_set(error, "cannot write %s1%s: %s", before, after, strerror(errno));
    draft.path = name;
    bool written = draft_write(&draft, content, error);
    if (close(draft.descriptor) != 0 && written)
        written = cannot_write(name, error);
    if (!written)
        unlink(name);
    free(name);
    return written;
}
