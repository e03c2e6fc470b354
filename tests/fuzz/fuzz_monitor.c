/* Any text as a tag, a title or a rule of --abort-on is refused, or stays one line's worth of text.
 */
#include <stdlib.h>

#include "cli/monitor.h"
#include "report/junit.h"

static size_t count_bytes(Span text, char byte)
{
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += text.data[i] == byte;
    return count;
}

/* The lines and unescaped quotes of the metrics, and the tags of the XML, folded into one number.
 */
static size_t structure_of(const Monitor *monitor, const char *title)
{
    Buffer out = {0};
    Exposition *exposition =
        exposition_new(&(ExpositionLabels){.tags = monitor->tags, .url = title});
    exposition_write(exposition, &out);
    size_t structure = count_bytes(buffer_span(&out), '\n');
    for (size_t i = 0; i < out.length; i += out.data[i] == '\\' ? 2 : 1)
        structure += out.data[i] == '"' ? 1000 : 0;
    Junit junit = {0};
    junit_add_error(&junit, title, title);
    structure += 1000000 * (count_bytes(buffer_span(&junit.suites), '<') +
                            count_bytes(buffer_span(&junit.suites), '"'));
    junit_free(&junit);
    exposition_free(exposition);
    buffer_free(&out);
    return structure;
}

/* 0 if the tag is refused. */
static size_t structure_with(const char *tag)
{
    Monitor monitor = {0};
    RunOptions options = {.tags = {&tag, 1}};
    size_t structure =
        monitor_read(&monitor, &options, &(Error){0}) ? structure_of(&monitor, tag) : 0;
    monitor_close(&monitor, &options);
    return structure;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = span_copy((Span){(const char *)data, size});
    size_t structure = structure_with(text);
    AbortRule rule;
    bool is_rule = abort_rule_parse(text, &rule, &(Error){0});
    if ((structure && structure != structure_with("a=b")) || (is_rule && !(rule.limit >= 0)))
        abort();
    free(text);
    return 0;
}
