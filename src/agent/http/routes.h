/* The handlers of the server's URLs, free of libmicrohttpd. Each request has its own thread. */
#pragma once

#include "agent/agent.h"
#include "agent/http/reply.h"
#include "event/event.h"

#define ROUTES_MAX_PARAMETERS 32

/* What all requests share. */
struct site {
    const struct agent_config *config;
    struct agent *agent;
    atomic_int pages; /* being made, or waiting for `page_lock` */
    atomic_bool stopping;
    pthread_mutex_t page_lock; /* one page is made at a time */
    pthread_mutex_t lock;
    struct window *latest; /* under `lock`; kept only where there is no history */
    json_t *recent_events; /* likewise; an array of their lines, oldest first */
    size_t recent_event_bytes;
};

struct request {
    struct site *site;
    struct parameter {
        const char *key, *value;
    } parameters[ROUTES_MAX_PARAMETERS];
    size_t parameter_count;
    /* request_filter()'s KEY=VALUE texts, which the server frees. */
    char *where[ROUTES_MAX_PARAMETERS];
    int client_fd;
    bool accepts_html;

    struct reply *reply;
    const char *content_type; /* text, unless a route sets it */
    struct error error;       /* replaces the reply after a failure */
    bool reply_has_error;     /* the route has shown the error in the reply, which is kept */
};

/* Remembers the window's event for route_events(), and forgets the oldest beyond the limits. */
void site_keep_event(struct site *site, const struct window *window);

/* Gives the sink the chosen events: those of the history, or else the ones remembered. */
int site_read_events(struct request *request, uint32_t kinds, const struct profile_filter *filter,
                     struct event_sink sink);

/* The last value of a parameter, or NULL if it is missing or empty. */
const char *request_parameter(const struct request *request, const char *key);

/* The value type that the parameter `mode` names, or else the agent's default. */
const char *request_mode(const struct request *request);
/* Reads the parameter `detail`, and leaves the default in `wants_detail` if it is absent. */
int request_detail(struct request *request, bool *wants_detail);

/* Whether it has a value, and is not one of the route's `own`, a list that ends with NULL. */
bool parameter_is_filter(const struct parameter *parameter, const char *const *own);
/* Makes `filter`, which points into the request, of all those. An unknown one gives -EINVAL. */
int request_filter(struct request *request, const char *const *own, struct profile_filter *filter);

/* Each writes the reply, or sets the request's error and returns a negative errno. */
int route_health(struct request *request);
int route_metrics(struct request *request);
int route_profile(struct request *request);
int route_events(struct request *request);
int route_history(struct request *request);
int route_page(struct request *request);
