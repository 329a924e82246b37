/* Agents that are named by URL. They are asked in parallel, and one that fails is left out. */
#pragma once

#include "cli/args/options.h"

bool remote_is_url(const char *input);

/* Checks --token-file and the URLs among the inputs. If there are any, sets `options->remotes`. */
int remote_check(struct options *options, struct error *error);

/* One for each input. That of a folder, a file or an agent that has failed is not `ok`. */
struct remote_replies {
    struct remote_reply {
        bool ok;
        struct buffer body;
    } * items;
    size_t count;
};

void remote_replies_release(struct remote_replies *replies);

struct remote_request {
    const char *route; /* with its first parameter: "/history?format=sum" */
    struct time_range range;
    const char *mode; /* or NULL */
};

/*
 * Asks each URL among `inputs`, with the options' --where. An agent that fails gets a warning, and
 * is not asked again. Fails if that leaves no input.
 */
int remote_fetch(const struct options *options, const char *const *inputs, size_t count,
                 struct remote_request request, struct remote_replies *out, struct error *error);

/* Leaves out an agent whose reply makes no sense. */
void remote_give_up(const struct options *options, const char *url, const char *why);

/* Appends "Partial: without URL, URL.", or nothing if no agent has failed. */
void remote_describe_missing(const struct options *options, struct buffer *out);
