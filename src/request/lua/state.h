/* The inside of a Script, for the files that make up its API. */
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "request/lua/script.h"

/* Where each state has its Script in the registry. */
#define SCRIPT_KEY "tactus.script"
#define SCRIPT_ADDRESS_TYPE "wrk.addr"

struct Script {
    lua_State *lua;
    const ScriptInput *input;
    AddressList run_addresses; /* what the URL's host stands for; empty until the run starts */
    Address address;
    bool is_redirected, has_stopped;
    Buffer formatted; /* wrk.format's scratch */
    int64_t spent_ns;
    uint64_t timed_calls;
    uint32_t untimed_left, weight; /* the next timed call stands for `weight` calls */
};

/* Sets the global `wrk`. */
void script_open_api(Script *script);

/* The Script that a state, or one of its coroutines, belongs to. */
Script *script_of(lua_State *lua);

/* As wrk.scheme and wrk.port have them. The port's `data` is NULL unless the URL has one. */
Span script_scheme(const Url *url);
Span script_typed_port(const Url *url);

/* Adds resolve, setup and init to the `wrk` table, which is on top of the stack. */
void script_add_hooks(lua_State *lua);

/* Pushes the function that the `wrk` table now has under this name, or raises an error. */
void script_push_hook(lua_State *lua, const char *name);

/*
 * Each calls that hook with wrk's arguments, and must run protected, since a script may have
 * changed whatever it touches. The last two take the thread's Script as light userdata.
 */
int script_call_resolve(lua_State *lua);
int script_call_setup(lua_State *lua);
int script_call_init(lua_State *lua);

/* Each pushes the object that scripts see. */
void script_push_address(lua_State *lua, const Address *address);
void script_push_thread(lua_State *lua, Script *thread);

/* Pushes the three arguments of done(), which are valid until `rates` is freed. */
void script_push_result(lua_State *lua, const Result *result, Histogram *rates);

/* The functions wrk.lookup and wrk.connect. */
int script_lookup(lua_State *lua);
int script_connect(lua_State *lua);

static inline void script_push_span(lua_State *lua, Span text)
{
    lua_pushlstring(lua, text.length ? text.data : "", text.length);
}

/* A string's or a number's text; for anything else its `data` is NULL. */
static inline Span script_to_span(lua_State *lua, int index)
{
    Span text = {0};
    text.data = lua_tolstring(lua, index, &text.length);
    return text;
}

/* Pushes new userdata of a type whose metatable has these functions. */
void *script_push_object(lua_State *lua, size_t bytes, const char *type, const luaL_Reg *functions);
