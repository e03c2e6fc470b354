#include "cli/monitor.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/signals.h"
#include "result/json/json.h"

enum { MAX_TAGS = 32, MAX_TAG_BYTES = 256, LINGER_LOOK_MS = 10 };

static bool read_tag(json_t *tags, const char *text, Error *error)
{
    Span value = span_of(text), name = span_cut(&value, '=');
    if (!value.length)
        return error_set(error, "'%s' is not like NAME=VALUE", text);
    if (strlen(text) > MAX_TAG_BYTES || json_object_size(tags) == MAX_TAGS)
        return error_set(error, "the limits are %d tags of %d bytes each", MAX_TAGS, MAX_TAG_BYTES);
    if (!exposition_check_label(name, error))
        return false;
    if (json_object_getn(tags, name.data, name.length))
        return error_set(error, "'%.*s' is given twice", SPAN_ARGS(name));
    json_object_setn_new(tags, name.data, name.length, json_of_text(value.data));
    return true;
}

static bool read_address(const char *text, Address *address, Error *error)
{
    const char *colon = strrchr(text, ':');
    Span host = colon ? (Span){text, (size_t)(colon - text)} : SPAN("127.0.0.1");
    bool has_brackets =
        host.length >= 2 && host.data[0] == '[' && host.data[host.length - 1] == ']';
    uint64_t port;
    if (!span_to_u64(span_of(colon ? colon + 1 : text), &port) || port > UINT16_MAX ||
        host.length == (has_brackets ? 2 : 0) ||
        (!has_brackets && memchr(host.data, ':', host.length)))
        return error_set(
            error,
            "'%s' is not a port or an address with one, such as 9464, 0.0.0.0:9464 or [::1]:9464",
            text);
    return address_resolve_typed(host, (uint16_t)port, address, error);
}

bool monitor_read(Monitor *monitor, const RunOptions *options, Error *error)
{
    monitor->tags = memory_checked(json_object());
    for (size_t i = 0; i < options->tags.count; i++)
        if (!read_tag(monitor->tags, options->tags.items[i], error))
            return error_set(error, "--tag: %s", error->text);
    monitor->rule_count = options->abort_rules.count;
    monitor->rules = memory_new(monitor->rule_count, sizeof(AbortRule));
    for (size_t i = 0; i < monitor->rule_count; i++)
        if (!abort_rule_parse(options->abort_rules.items[i], &monitor->rules[i], error))
            return error_set(error, "--abort-on: %s", error->text);
    return !options->prometheus || read_address(options->prometheus, &monitor->address, error) ||
           error_set(error, "--prometheus: %s", error->text);
}

bool monitor_start(Monitor *monitor, const RunOptions *options, const char *url, Error *error)
{
    if (!options->prometheus)
        return true;
    ExpositionLabels labels = {monitor->tags, url, options->title, options->shard.index,
                               options->shard.count};
    bool has_port = monitor->address.v4.sin_port; /* an IPv6 address has it in the same place */
    monitor->exporter = exporter_open(&monitor->address, &labels, error);
    if (!monitor->exporter)
        return error_set(error, "--prometheus: %s", error->text);
    if (!options->quiet || !has_port)
        fprintf(stderr, "Metrics at http://%s/metrics\n", address_text(&monitor->address).text);
    return true;
}

RunObserver monitor_observer(Monitor *monitor)
{
    return monitor->exporter ? exporter_observer(monitor->exporter) : (RunObserver){0};
}

void monitor_retitle(const RunOptions *options, Result *result)
{
    if (!options->title)
        return;
    free(result->title);
    result->title = *options->title ? text_printable(span_of(options->title)) : NULL;
}

void monitor_label(const Monitor *monitor, const RunOptions *options, Result *result)
{
    result->tags = json_incref(monitor->tags);
    monitor_retitle(options, result);
}

void monitor_close(Monitor *monitor, const RunOptions *options)
{
    int64_t linger_ns =
        monitor->exporter && !signals_exit_code() ? exporter_linger_ns(monitor->exporter) : 0;
    if (linger_ns > 2 * NS_PER_S && !options->quiet)
        fprintf(stderr, "Waiting up to %s for the last scrape\n",
                units_time((double)linger_ns / NS_PER_US).text);
    while (linger_ns && exporter_linger_ns(monitor->exporter) && !signals_exit_code())
        poll(NULL, 0, LINGER_LOOK_MS);
    exporter_close(monitor->exporter);
    json_decref(monitor->tags);
    free(monitor->rules);
}
