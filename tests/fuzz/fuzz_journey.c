/* A journey's file, then a NUL, then the value that a server gives for every capture. */
#include "request/state.h"
#include "source_fuzz.h"

static size_t count_lines(Span head)
{
    size_t count = 0;
    for (; head.length; span_cut(&head, '\n'))
        count++;
    return count;
}

/* Whatever the value is, a step is one request with the headers that the file gave it. */
static void make_steps(const Source *source, Span value)
{
    Span values[JOURNEY_MAX_VARIABLES];
    for (size_t i = 0; i < JOURNEY_MAX_VARIABLES; i++)
        values[i] = value;
    UserStart start = rotation_start_user(&source->rotation, 0);
    for (size_t i = 0; i < source->catalog.item_count; i++) {
        Buffer storage = {0};
        Request request;
        if (rotation_make_step(&source->rotation, &source->catalog.items[i],
                               (UserValues){values, start.row, &start.random_state}, &request,
                               &storage, &(Error){0})) {
            require_well_formed(&request);
            if (count_lines(request.head) != count_lines(source->catalog.patterns[i].request.head))
                abort();
        }
        buffer_free(&storage);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Span value = {(const char *)data, size}, text = span_cut(&value, '\0');
    if (!size || memmem(data, size, "< ", 2) || memmem(data, size, "<@", 2))
        return 0; /* it would read other files */
    MemoryFile file = memory_file(text.data, text.length);
    const char *path = file.path;
    Url url;
    Error error;
    SourceSpec spec = {.journeys = {&path, 1}, .url = &url, .paced = true};
    free(source_first_url(&spec, &error));
    if (!url_parse("http://localhost/", &url, &error))
        abort();
    Source *source = source_open(&spec, &error);
    if (source) {
        json_t *config = json_object();
        source_describe(source, config);
        json_decref(config);
        make_steps(source, value.data ? value : SPAN(""));
        source_close(source);
    }
    url_free(&url);
    close(file.fd);
    return 0;
}
