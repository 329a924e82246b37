/*
 * An HTTP client on libcurl, for one thread at a time. It verifies TLS, follows no redirect and
 * keeps its connections between requests. None of its messages quotes a URL or a header.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* The most requests to have under way at once, and so the most connections that are kept open. */
#define CLIENT_MAX_REQUESTS 128

struct client_settings {
    const char *ca_file; /* the only authorities to trust, or NULL for the system's */
    bool direct;         /* ignore the proxy variables */
};

struct client_request {
    const char *url;
    const char *const *headers; /* "Name: value", then NULL */
    const struct buffer *body;  /* makes it a POST */
    uint64_t timeout_ns;
    /* Takes the body of a 200 as it arrives, and returns false to hang up. May be NULL. */
    bool (*stream)(void *context, const char *data, size_t size);
    void *context;
};

struct client_reply {
    long status;             /* 0 if none came */
    char fault[256];         /* why the exchange broke off, or "" */
    uint64_t retry_after_ns; /* 0 if the server named no time */
    struct buffer headers;   /* this and the body are cut at 64 KiB */
    struct buffer body;
};

/* The parts of a URL, decoded where they may be secret. Each is owned, and NULL if it is absent. */
struct client_url {
    char *origin; /* scheme, host and port, which are all that may be shown */
    char *user, *password;
    char *path;        /* never NULL, and without a slash at its end */
    char *query;       /* not decoded */
    char *credentials; /* "USER:PASSWORD@", not decoded */
};

struct client;

int client_new(const struct client_settings *settings, struct client **out, struct error *error);
void client_free(struct client *client);
DEFINE_CLEANUP(struct client, client_free)

/* Returns -EINVAL unless the URL is http or https. Release `out` even after a failure. */
int client_parse_url(struct client *client, const char *text, struct client_url *out);
void client_url_release(struct client_url *url);

/* Appends a text as the value of a URL's parameter. */
void client_escape(struct client *client, const char *text, struct buffer *out);

/* `reply` starts as all zeroes. */
void client_send(struct client *client, const struct client_request *request,
                 struct client_reply *reply);

/*
 * For several requests at once. What `request` points to, and `reply`, must stay until
 * client_wait() has returned that reply, and each must be waited for before client_free().
 * Returns false, with the fault in `reply`, if the request could not start.
 */
bool client_start(struct client *client, const struct client_request *request,
                  struct client_reply *reply);
/* Returns the reply to a request that has ended. Or NULL: at the deadline, and maybe earlier. */
struct client_reply *client_wait(struct client *client, uint64_t deadline_ns);
/* From any thread: makes the current or the next client_wait() return soon. */
void client_wake(struct client *client);

void client_reply_release(struct client_reply *reply);
/* Appends the values of a header, joined by commas. Returns false if there is none. */
bool client_reply_header(const struct client_reply *reply, const char *name, struct buffer *out);

/* From any thread: ends the requests or the pause under way, and all later ones. */
void client_cancel(struct client *client);
/* Returns false if the client has been cancelled. */
bool client_pause(struct client *client, uint64_t duration_ns);
