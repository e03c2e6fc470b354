#include "report/junit.h"

#include <stdlib.h>
#include <time.h>

#include "base/memory.h"
#include "report/html/page.h"

static void attribute(Buffer *out, const char *name, const char *text)
{
    buffer_printf(out, " %s=\"", name);
    page_escape(out, text);
    buffer_printf(out, "\"");
}

/* Leaves the tag open for more attributes. */
static void begin_suite(Junit *junit, const char *name, unsigned tests, unsigned failures,
                        unsigned errors)
{
    junit->tests += tests;
    junit->failures += failures;
    junit->errors += errors;
    buffer_printf(&junit->suites, "  <testsuite");
    attribute(&junit->suites, "name", name);
    buffer_printf(&junit->suites, " tests=\"%u\" failures=\"%u\" errors=\"%u\" skipped=\"0\"",
                  tests, failures, errors);
}

/* `fault` is "failure", "error" or NULL. */
static void add_case(Buffer *out, const char *suite, const char *name, const char *fault,
                     const char *detail)
{
    buffer_printf(out, "    <testcase");
    attribute(out, "classname", suite);
    attribute(out, "name", name);
    const char *element = fault ? fault : "system-out";
    buffer_printf(out, " time=\"0\">\n      <%s", element);
    if (fault)
        attribute(out, "message", detail);
    buffer_printf(out, ">");
    page_escape(out, detail);
    buffer_printf(out, "</%s>\n    </testcase>\n", element);
}

static void add_times(Buffer *out, const Result *result)
{
    time_t seconds = result->start_unix_ns / NS_PER_S;
    char start[32];
    strftime(start, sizeof start, "%FT%T", gmtime_r(&seconds, &(struct tm){0}));
    buffer_printf(out, " time=\"%.3f\" timestamp=\"%s\"", (double)result->duration_ns / NS_PER_S,
                  start);
}

static void add_tags(Buffer *out, json_t *tags)
{
    buffer_printf(out, "    <properties>\n");
    const char *name;
    json_t *value;
    json_object_foreach(tags, name, value)
    {
        buffer_printf(out, "      <property");
        attribute(out, "name", name);
        attribute(out, "value", json_string_value(value));
        buffer_printf(out, "/>\n");
    }
    buffer_printf(out, "    </properties>\n");
}

/* For free(). CI systems join the tests of one name, so each shard has its own. */
static char *name_of(const Result *result)
{
    const char *name = result->title ? result->title : result->url ? result->url : "run";
    return result->shard_count > 1 ? memory_printf("%s, shard %u", name, result->shard_index)
                                   : span_copy(span_of(name));
}

void junit_add(Junit *junit, const char *name, const GateReport *checks, const Result *result)
{
    Buffer *out = &junit->suites;
    char *suite = name ? span_copy(span_of(name)) : name_of(result);
    unsigned failures = 0;
    for (unsigned i = 0; i < checks->count; i++)
        failures += !checks->checks[i].passed;
    begin_suite(junit, suite, checks->count ? checks->count : 1, failures, 0);
    if (result)
        add_times(out, result);
    buffer_printf(out, ">\n");
    if (result && json_object_size(result->tags))
        add_tags(out, result->tags);
    for (unsigned i = 0; i < checks->count; i++) {
        const GateCheck *check = &checks->checks[i];
        add_case(out, suite, check->name, check->passed ? NULL : "failure", check->detail);
    }
    if (!checks->count)
        add_case(out, suite, "completed", NULL, "no gate was set");
    if (result) {
        buffer_printf(out, "    ");
        page_element(out, "system-out", "%s", result->verdict.message);
    }
    buffer_printf(out, "  </testsuite>\n");
    free(suite);
}

void junit_add_error(Junit *junit, const char *name, const char *message)
{
    begin_suite(junit, name, 1, 0, 1);
    buffer_printf(&junit->suites, ">\n");
    add_case(&junit->suites, name, "exit_code", "error", message);
    buffer_printf(&junit->suites, "  </testsuite>\n");
}

void junit_write(const Junit *junit, Buffer *out)
{
    buffer_printf(out, JUNIT_OPENING " tests=\"%u\" failures=\"%u\" errors=\"%u\">\n", junit->tests,
                  junit->failures, junit->errors);
    buffer_append(out, buffer_span(&junit->suites));
    buffer_printf(out, "</testsuites>\n");
}

void junit_free(Junit *junit)
{
    buffer_free(&junit->suites);
}
