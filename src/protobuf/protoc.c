#include "protobuf/protoc.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "protobuf/schema.h"

/* Words for free(), and then NULL. */
static char **command_for(const char *path, const char *const *folders, size_t folder_count)
{
    enum { OTHER_WORDS = 7 };
    char **words = memory_new(folder_count + OTHER_WORDS, sizeof *words), **next = words;
    /* protoc would take a name that begins with - or @ for an option or a file of options. */
    char *file = memory_printf("%s%s", *path == '/' ? "" : "./", path);
    char *own_folder = span_copy(span_of(file));
    *next++ = span_copy(SPAN("protoc"));
    *next++ = span_copy(SPAN("--include_imports"));
    *next++ = span_copy(SPAN("--descriptor_set_out=/dev/stdout"));
    for (size_t i = 0; i < folder_count; i++)
        *next++ = memory_printf("--proto_path=%s", folders[i]);
    *next++ = memory_printf("--proto_path=%s", dirname(own_folder));
    *next++ = span_copy(SPAN("--proto_path=."));
    *next = file;
    free(own_folder);
    return words;
}

/* Files in memory take its two outputs, so that neither can fill up while we wait for it. */
static bool run(char *const *words, int out_fd, int complaint_fd, int *status, Error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, complaint_fd, STDERR_FILENO);
    pid_t pid;
    int number = posix_spawnp(&pid, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (number)
        return error_set(error,
                         "cannot run protoc: %s; install protobuf-compiler, or use --protoset",
                         strerror(number));
    return TEMP_FAILURE_RETRY(waitpid(pid, status, 0)) == pid ||
           error_set(error, "cannot wait for protoc: %s", strerror(errno));
}

static bool read_back(int fd, Buffer *out, Error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    return file_read(path, SCHEMA_MAX_BYTES, out, error);
}

/* It must not match a file's name, such as learning.proto. */
static bool is_warning(Span line)
{
    return memmem(line.data, line.length, ": warning: ", strlen(": warning: ")) ||
           span_starts_with(line, SPAN("[libprotobuf WARNING"));
}

/* protoc's first error is the cause of those that follow. */
static bool fail_as_protoc(int complaint_fd, Error *error)
{
    Buffer complaint = {0};
    if (read_back(complaint_fd, &complaint, error)) {
        Span rest = buffer_span(&complaint), line = {0};
        while (rest.length && (!line.length || is_warning(line)))
            line = span_trim(span_cut(&rest, '\n'));
        bool lacks_import = line.length && memmem(line.data, line.length, "not found", 9);
        line.length -= line.length && line.data[line.length - 1] == '.';
        error_format(error, "protoc failed%s%.*s%s", line.length ? ": " : "", SPAN_ARGS(line),
                     lacks_import ? "; --import-path DIR says where imports are" : "");
    }
    buffer_free(&complaint);
    return false;
}

/* As for protoc itself, a name that is not a file here may be one in a folder of imports. */
static char *find_file(const char *name, const char *const *folders, size_t folder_count)
{
    for (size_t i = 0; i < folder_count && access(name, F_OK) != 0; i++) {
        char *path = memory_printf("%s/%s", folders[i], name);
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return span_copy(span_of(name));
}

static bool compile(const char *path, const char *const *folders, size_t folder_count, Buffer *set,
                    Error *error)
{
    struct stat facts;
    if (stat(path, &facts) == 0 && S_ISFIFO(facts.st_mode))
        return error_set(error, "%s is a pipe, and protoc needs a file; --protoset can read a pipe",
                         path);
    /* Reading it first gives the usual words for a file that is missing, or is also an output. */
    Buffer text = {0};
    bool ok = file_read_text(path, SCHEMA_MAX_BYTES, &text, &(Span){0}, error);
    buffer_free(&text);
    if (!ok)
        return false;
    char **words = command_for(path, folders, folder_count);
    int out_fd = memfd_create("descriptors", MFD_CLOEXEC), status = 0;
    int complaint_fd = memfd_create("complaints", MFD_CLOEXEC);
    ok = run(words, out_fd, complaint_fd, &status, error) &&
         (status ? fail_as_protoc(complaint_fd, error) : read_back(out_fd, set, error));
    close(out_fd);
    close(complaint_fd);
    for (char **word = words; *word; word++)
        free(*word);
    free(words);
    return ok;
}

bool protoc_compile(const char *name, const char *const *folders, size_t folder_count, Buffer *set,
                    Error *error)
{
    char *path = find_file(name, folders, folder_count);
    bool ok = compile(path, folders, folder_count, set, error);
    free(path);
    return ok;
}
