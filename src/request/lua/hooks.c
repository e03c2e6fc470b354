/*
 * wrk.resolve, wrk.setup and wrk.init, which start a thread. As in wrk they are members of the
 * `wrk` table and are looked up when they are needed, so a script may wrap or replace each one.
 */
#include "request/lua/state.h"

/*
 * wrk ties every thread to wrk.addrs[1]. That is done here only once the script has had a say in
 * wrk.addrs, so that an ordinary script's connections go where those of any other run go. Addresses
 * are probed only when there is a choice, and if none answers the run itself reports the failure.
 */
static const char HOOKS[] =
    "local wrk, first_found = ...\n"
    "local function resolve(host, service)\n"
    "  local all, answering = wrk.lookup(host, service), {}\n"
    "  for _, address in ipairs(all) do\n"
    "    if #all > 1 and wrk.connect(address) then table.insert(answering, address) end\n"
    "  end\n"
    "  wrk.addrs = #answering > 0 and answering or all\n"
    "  first_found = first_found or wrk.addrs[1]\n"
    "end\n"
    "wrk.resolve = resolve\n"
    "local function call(name, argument)\n"
    "  local hook = rawget(_G, name)\n"
    "  if type(hook) == 'function' then hook(argument) end\n"
    "end\n"
    "function wrk.setup(thread)\n"
    "  if wrk.resolve ~= resolve or wrk.addrs[1] ~= first_found then\n"
    "    thread.addr = wrk.addrs[1]\n"
    "  end\n"
    "  call('setup', thread)\n"
    "end\n"
    "function wrk.init(args)\n"
    "  local has_host = false\n"
    "  for name in pairs(wrk.headers) do\n"
    "    has_host = has_host or tostring(name):lower() == 'host'\n"
    "  end\n"
    "  if not has_host then\n"
    "    local host = wrk.host:find(':') and '[' .. wrk.host .. ']' or wrk.host\n"
    "    wrk.headers.Host = wrk.port and host .. ':' .. wrk.port or host\n"
    "  end\n"
    "  call('init', args)\n"
    "  local text = wrk.format()\n"
    "  function wrk.request() return text end\n"
    "end\n";

void script_add_hooks(lua_State *lua)
{
    if (luaL_loadbuffer(lua, HOOKS, sizeof HOOKS - 1, "=wrk") != 0)
        lua_error(lua);
    lua_pushvalue(lua, -2);
    lua_call(lua, 1, 0);
}

void script_push_hook(lua_State *lua, const char *name)
{
    lua_getglobal(lua, "wrk");
    lua_getfield(lua, -1, name);
    lua_remove(lua, -2);
    if (lua_isnil(lua, -1))
        luaL_error(lua, "wrk.%s is not a function", name);
}

int script_call_resolve(lua_State *lua)
{
    const Url *url = script_of(lua)->input->spec->url;
    Span port = script_typed_port(url);
    script_push_hook(lua, "resolve");
    lua_pushstring(lua, url->host);
    script_push_span(lua, port.data ? port : script_scheme(url));
    lua_call(lua, 2, 0);
    return 0;
}

int script_call_setup(lua_State *lua)
{
    Script *thread = lua_touserdata(lua, 1);
    lua_getglobal(lua, "wrk");
    lua_getfield(lua, -1, "addrs");
    if (lua_istable(lua, -1))
        lua_rawgeti(lua, -1, 1);
    const Address *first = luaL_testudata(lua, -1, SCRIPT_ADDRESS_TYPE);
    if (!first)
        return luaL_error(lua, "wrk.addrs holds no address to connect to");
    thread->address = *first;
    script_push_hook(lua, "setup");
    script_push_thread(lua, thread);
    lua_call(lua, 1, 0);
    return 0;
}

int script_call_init(lua_State *lua)
{
    Script *thread = lua_touserdata(lua, 1);
    const SourceSpec *spec = thread->input->spec;
    lua_getglobal(lua, "wrk");
    script_push_thread(lua, thread);
    lua_setfield(lua, -2, "thread");
    script_push_hook(lua, "init");
    lua_newtable(lua);
    lua_pushfstring(lua, "%s://%s%s", script_scheme(spec->url).data, spec->url->authority,
                    spec->url->target);
    lua_rawseti(lua, -2, 0);
    for (size_t i = 0; i < spec->script_arguments.count; i++) {
        lua_pushstring(lua, spec->script_arguments.items[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
    lua_call(lua, 1, 0);
    return 0;
}
