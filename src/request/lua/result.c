/* The summary and the statistics that done() is given. */
#include <math.h>

#include "base/units.h"
#include "request/lua/state.h"
#include "result/thread_rate.h"

#define STATISTICS_TYPE "wrk.stats"

/* It remembers its place, so that a loop over all the values takes one pass. */
typedef struct {
    const Histogram *histogram;
    uint32_t next_bucket;
    lua_Integer values_before; /* how many buckets before that one are not empty */
} Statistics;

static Statistics *check_statistics(lua_State *lua)
{
    return luaL_checkudata(lua, 1, STATISTICS_TYPE);
}

/* Scripts format these with %d, so an empty histogram gives 0. */
static int push_figure(lua_State *lua, double figure)
{
    lua_pushnumber(lua, isnan(figure) ? 0 : figure);
    return 1;
}

static int percentile(lua_State *lua)
{
    double percent = fmin(fmax(luaL_checknumber(lua, 2), 0), 100);
    return push_figure(lua, histogram_percentile_us(check_statistics(lua)->histogram, percent));
}

/* statistics(i) is the i-th smallest value and its count. */
static int statistics_call(lua_State *lua)
{
    Statistics *statistics = check_statistics(lua);
    const Histogram *histogram = statistics->histogram;
    lua_Integer wanted = luaL_checkinteger(lua, 2);
    if (wanted <= statistics->values_before)
        *statistics = (Statistics){.histogram = histogram};
    while (wanted > 0 && statistics->next_bucket < histogram->length) {
        uint32_t bucket = statistics->next_bucket++;
        if (histogram->counts[bucket] && ++statistics->values_before == wanted) {
            push_figure(lua,
                        fmin((double)histogram_bucket_high_us(bucket), (double)histogram->max_us));
            return 1 + push_figure(lua, (double)histogram->counts[bucket]);
        }
    }
    return push_figure(lua, 0) + push_figure(lua, 0);
}

static int statistics_index(lua_State *lua)
{
    if (lua_type(lua, 2) == LUA_TNUMBER) { /* wrk2 has statistics[i] for the value alone */
        statistics_call(lua);
        lua_pop(lua, 1);
        return 1;
    }
    const char *key = luaL_checkstring(lua, 2);
    if (strcmp(key, "percentile") == 0) {
        lua_pushcfunction(lua, percentile);
        return 1;
    }
    Summary summary = histogram_summary(check_statistics(lua)->histogram);
    return strcmp(key, "min") == 0     ? push_figure(lua, summary.min)
           : strcmp(key, "max") == 0   ? push_figure(lua, summary.max)
           : strcmp(key, "mean") == 0  ? push_figure(lua, summary.mean)
           : strcmp(key, "stdev") == 0 ? push_figure(lua, summary.stdev)
                                       : 0;
}

static int statistics_length(lua_State *lua)
{
    const Histogram *histogram = check_statistics(lua)->histogram;
    lua_Integer values = 0;
    for (uint32_t bucket = 0; bucket < histogram->length; bucket++)
        values += histogram->counts[bucket] > 0;
    lua_pushinteger(lua, values);
    return 1;
}

static void push_statistics(lua_State *lua, const Histogram *histogram)
{
    static const luaL_Reg FUNCTIONS[] = {{"__index", statistics_index},
                                         {"__len", statistics_length},
                                         {"__call", statistics_call},
                                         {NULL, NULL}};
    Statistics *statistics =
        script_push_object(lua, sizeof *statistics, STATISTICS_TYPE, FUNCTIONS);
    *statistics = (Statistics){.histogram = histogram};
}

static void set_count(lua_State *lua, const char *key, uint64_t count)
{
    lua_pushnumber(lua, (double)count);
    lua_setfield(lua, -2, key);
}

static void push_summary(lua_State *lua, const Result *result)
{
    const Counts *counts = &result->tally.counts;
    uint64_t bad_statuses = 0;
    for (unsigned status = 400; status < STATUS_LIMIT; status++)
        bad_statuses += result->tally.statuses[status];
    lua_newtable(lua);
    set_count(lua, "duration", (uint64_t)(result->duration_ns / NS_PER_US));
    set_count(lua, "requests", counts_responses(counts));
    set_count(lua, "bytes", counts->bytes);
    lua_newtable(lua);
    set_count(lua, "connect", counts->errors[ERROR_CONNECT]);
    set_count(lua, "read", counts->errors[ERROR_READ]);
    set_count(lua, "write", counts->errors[ERROR_WRITE]);
    set_count(lua, "status", bad_statuses);
    set_count(lua, "timeout", counts->errors[ERROR_TIMEOUT]);
    lua_setfield(lua, -2, "errors");
}

void script_push_result(lua_State *lua, const Result *result, Histogram *rates)
{
    thread_rate_record(rates, result);
    push_summary(lua, result);
    push_statistics(lua, &result->tally.latency);
    push_statistics(lua, rates);
}
