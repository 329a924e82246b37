/* Judges a chain of awaits from its leaf outwards, by a table of servers' waits. */
#include "analysis/idle/awaits.h"

#include <string.h>

#include "analysis/idle/roles.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "profile/reader.h"
#include "profile/states.h"

enum await_role {
    AWAITS_UNKNOWN,
    AWAITS_HELPER,     /* waits or starts a task on behalf of its caller */
    AWAITS_QUEUE,      /* a helper that waits for an item */
    AWAITS_EVENT,      /* a helper that waits for an event */
    AWAITS_WORK,       /* waits for work, whatever it calls */
    AWAITS_WORK_ITSELF /* waits for work if it calls only helpers; it also calls handlers */
};

/* The first row that fits decides. */
static const struct {
    const char *path;     /* the start of a path from the top package down */
    const char *function; /* without its class; NULL for all */
    enum await_role role;
} known[] = {
    {"asyncio/base_events.py", "serve_forever", AWAITS_WORK},
    {"asyncio/selector_events.py", "sock_accept", AWAITS_WORK},
    {"asyncio/queues.py", "get", AWAITS_QUEUE},
    {"asyncio/locks.py", "wait", AWAITS_EVENT},
    {"asyncio/", NULL, AWAITS_HELPER},
    {"anyio/", NULL, AWAITS_HELPER},

    {"uvicorn/server.py", NULL, AWAITS_WORK_ITSELF},
    {"uvicorn/lifespan/", "receive", AWAITS_WORK},
    {"uvicorn/protocols/websockets/", "receive", AWAITS_WORK},
    {"uvicorn/protocols/websockets/", "asgi_receive", AWAITS_WORK},
    {"uvicorn/protocols/websockets/", "ws_handler", AWAITS_WORK_ITSELF},
    {"websockets/", "keepalive", AWAITS_WORK},
    {"websockets/", "keepalive_ping", AWAITS_WORK},
    {"websockets/", "transfer_data", AWAITS_WORK},
    {"websockets/", "close_connection", AWAITS_WORK_ITSELF},
    {"starlette/responses.py", "listen_for_disconnect", AWAITS_WORK},
    {"django/core/handlers/asgi.py", "listen_for_disconnect", AWAITS_WORK},

    {"aiohttp/web.py", "_run_app", AWAITS_WORK_ITSELF},
    {"aiohttp/worker.py", NULL, AWAITS_WORK_ITSELF},
    {"aiohttp/web_protocol.py", "start", AWAITS_WORK_ITSELF},
    {"aiohttp/web_ws.py", "receive", AWAITS_WORK},

    {"gevent/baseserver.py", "serve_forever", AWAITS_WORK},
    {"gevent/pywsgi.py", "read_requestline", AWAITS_WORK},
    {"gevent/threadpool.py", "_begin", AWAITS_WORK},
    {"gevent/queue.py", "get", AWAITS_QUEUE},
    {"gevent/", NULL, AWAITS_HELPER},
    {"gunicorn/http/parser.py", "__next__", AWAITS_WORK},
    {"gunicorn/workers/ggevent.py", "run", AWAITS_WORK_ITSELF},
};

static enum await_role role_of(struct code_place place)
{
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if (text_after(place.path, known[i].path) &&
            (!known[i].function || strcmp(place.name, known[i].function) == 0))
            return known[i].role;
    }
    return AWAITS_UNKNOWN;
}

bool idle_await(const struct profile *profile, uint32_t stack)
{
    enum await_role wait = AWAITS_HELPER;
    size_t callers = 0; /* the frames that are no helpers */
    bool has_library = false;

    if (states_include(profile, stack, ACTIVITY_IDLE))
        return true;
    for (uint32_t rest = states_strip(profile, stack); rest != 0;
         rest = profile_get_stack(profile, rest)->caller) {
        uint32_t function = profile_stack_function(profile, rest);

        if (profile_get_function(profile, function)->kind == PROFILE_GROUP)
            continue;
        if (profile_get_function(profile, function)->kind == PROFILE_MARKER)
            return false;

        struct code_place place = idle_place_of(profile, function);
        enum await_role role = role_of(place);

        if (role == AWAITS_WORK || (role == AWAITS_WORK_ITSELF && callers == 0))
            return true;
        if (role == AWAITS_UNKNOWN || role == AWAITS_WORK_ITSELF) {
            callers++;
            has_library |= !place.is_application;
        } else if (callers == 0 && role != AWAITS_HELPER) {
            wait = role;
        }
    }
    return wait != AWAITS_HELPER && (callers <= 1 || (wait == AWAITS_QUEUE && !has_library));
}
