/* The addresses and threads that scripts see. */
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include "net/socket.h"
#include "request/lua/state.h"

#define THREAD_TYPE "wrk.thread"

enum { CONNECT_TIMEOUT_MS = 2000, MAX_TABLE_DEPTH = 64 };

static int address_to_string(lua_State *lua)
{
    AddressText text = address_text(luaL_checkudata(lua, 1, SCRIPT_ADDRESS_TYPE));
    lua_pushstring(lua, text.text);
    return 1;
}

void script_push_address(lua_State *lua, const Address *address)
{
    static const luaL_Reg FUNCTIONS[] = {{"__tostring", address_to_string}, {NULL, NULL}};
    *(Address *)script_push_object(lua, sizeof *address, SCRIPT_ADDRESS_TYPE, FUNCTIONS) = *address;
}

static uint16_t check_port(lua_State *lua, int index)
{
    const char *service = luaL_checkstring(lua, index);
    uint64_t port = 0;
    /* These two are known even where there is no /etc/services, as in most containers. */
    if (strcmp(service, "http") == 0 || strcmp(service, "https") == 0)
        return service[4] ? 443 : 80;
    if (span_to_u64(span_of(service), &port) && port <= UINT16_MAX)
        return (uint16_t)port;
    struct servent entry, *found = NULL;
    char scratch[1024];
    getservbyname_r(service, "tcp", &entry, scratch, sizeof scratch, &found);
    return found ? ntohs((uint16_t)found->s_port)
                 : (uint16_t)luaL_error(lua, "unknown service '%s'", service);
}

/* The URL's own host gives the run's addresses, so that --connect-to and --unix-socket hold. */
int script_lookup(lua_State *lua)
{
    const Script *script = script_of(lua);
    const Url *url = script->input->spec->url;
    const char *host = luaL_checkstring(lua, 1);
    uint16_t port = check_port(lua, 2);
    AddressList list = script->run_addresses;
    bool is_known = list.count && port == url->port && strcmp(host, url->host) == 0;
    Error error;
    if (!is_known && !address_resolve(host, port, &list, &error))
        return luaL_error(lua, "%s", error.text);
    lua_newtable(lua);
    for (unsigned i = 0; i < list.count; i++) {
        script_push_address(lua, &list.items[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
    return 1;
}

int script_connect(lua_State *lua)
{
    struct pollfd attempt = {socket_connect(luaL_checkudata(lua, 1, SCRIPT_ADDRESS_TYPE), NULL),
                             POLLOUT, 0};
    bool connected =
        attempt.fd >= 0 && poll(&attempt, 1, CONNECT_TIMEOUT_MS) == 1 && !socket_error(attempt.fd);
    if (attempt.fd >= 0)
        close(attempt.fd);
    lua_pushboolean(lua, connected);
    return 1;
}

/*
 * Pushes on `to` a copy of the top of `from`. It raises no error: one of the states is not running.
 */
static bool copy_value(lua_State *from, lua_State *to, unsigned depth)
{
    if (depth > MAX_TABLE_DEPTH || !lua_checkstack(from, 3) || !lua_checkstack(to, 3))
        return false;
    switch (lua_type(from, -1)) {
    case LUA_TNIL:
        lua_pushnil(to);
        return true;
    case LUA_TBOOLEAN:
        lua_pushboolean(to, lua_toboolean(from, -1));
        return true;
    case LUA_TNUMBER:
        lua_pushnumber(to, lua_tonumber(from, -1));
        return true;
    case LUA_TSTRING:
        script_push_span(to, script_to_span(from, -1));
        return true;
    case LUA_TTABLE:
        break;
    default:
        return false;
    }
    lua_newtable(to);
    for (lua_pushnil(from); lua_next(from, -2);) {
        if (!copy_value(from, to, depth + 1))
            return false;
        lua_pop(from, 1);
        if (!copy_value(from, to, depth + 1))
            return false;
        lua_insert(to, -2);
        lua_rawset(to, -3);
    }
    return true;
}

static Script *check_thread(lua_State *lua)
{
    return *(Script **)luaL_checkudata(lua, 1, THREAD_TYPE);
}

/* The state that holds the thread's globals: the caller's own, if the caller is that thread. */
static lua_State *state_of(lua_State *lua, const Script *thread)
{
    return script_of(lua) == thread ? lua : thread->lua;
}

static int cannot_transfer(lua_State *lua, const char *name)
{
    return luaL_error(lua,
                      "cannot transfer '%s': only nil, booleans, numbers, strings and tables "
                      "of them, up to %d deep",
                      name, MAX_TABLE_DEPTH);
}

static int thread_get(lua_State *lua)
{
    lua_State *theirs = state_of(lua, check_thread(lua));
    const char *name = luaL_checkstring(lua, 2);
    int top = lua_gettop(theirs);
    lua_pushstring(theirs, name);
    lua_rawget(theirs, LUA_GLOBALSINDEX);
    if (theirs == lua)
        return 1;
    bool copied = copy_value(theirs, lua, 0);
    lua_settop(theirs, top);
    return copied ? 1 : cannot_transfer(lua, name);
}

static int thread_set(lua_State *lua)
{
    lua_State *theirs = state_of(lua, check_thread(lua));
    const char *name = luaL_checkstring(lua, 2);
    lua_settop(lua, 3);
    int top = lua_gettop(theirs);
    bool copied = theirs == lua || copy_value(lua, theirs, 0);
    if (copied) {
        lua_pushstring(theirs, name);
        lua_insert(theirs, -2);
        lua_rawset(theirs, LUA_GLOBALSINDEX);
    }
    lua_settop(theirs, top);
    return copied ? 0 : cannot_transfer(lua, name);
}

static int thread_stop(lua_State *lua)
{
    check_thread(lua)->has_stopped = true;
    return 0;
}

static int thread_index(lua_State *lua)
{
    static const luaL_Reg METHODS[] = {
        {"get", thread_get}, {"set", thread_set}, {"stop", thread_stop}, {NULL, NULL}};
    const char *key = luaL_checkstring(lua, 2);
    if (strcmp(key, "addr") == 0) {
        script_push_address(lua, &check_thread(lua)->address);
        return 1;
    }
    for (const luaL_Reg *method = METHODS; method->name; method++) {
        if (strcmp(key, method->name) == 0) {
            lua_pushcfunction(lua, method->func);
            return 1;
        }
    }
    return 0;
}

static int thread_new_index(lua_State *lua)
{
    Script *thread = check_thread(lua);
    if (strcmp(luaL_checkstring(lua, 2), "addr") != 0)
        return luaL_error(lua, "a thread's '%s' cannot be set; only its addr can",
                          lua_tostring(lua, 2));
    thread->address = *(Address *)luaL_checkudata(lua, 3, SCRIPT_ADDRESS_TYPE);
    thread->is_redirected = true;
    return 0;
}

void script_push_thread(lua_State *lua, Script *thread)
{
    static const luaL_Reg FUNCTIONS[] = {
        {"__index", thread_index}, {"__newindex", thread_new_index}, {NULL, NULL}};
    *(Script **)script_push_object(lua, sizeof(Script *), THREAD_TYPE, FUNCTIONS) = thread;
}
