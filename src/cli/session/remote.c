/*
 * Asks agents over HTTP. The token goes only to the URLs as given: no redirect is followed, and no
 * proxy is used.
 */
#include "cli/session/remote.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>

#include "agent/client.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/time_parse.h"
#include "cli/args/validate.h"

#define REMOTE_TIMEOUT_NS (30 * NS_PER_SECOND)
#define MAX_URLS 64
#define MAX_TOKEN_BYTES 4096
/* Above what an agent may send. */
#define MAX_REPLY_BYTES ((size_t)80 << 20)

struct call {
    const char *agent;
    struct client *client;
    struct buffer url;
    struct client_request request;
    struct client_reply reply;
    pthread_t thread;
    bool has_thread;
};

bool remote_is_url(const char *input)
{
    return strncasecmp(input, "http://", strlen("http://")) == 0 ||
           strncasecmp(input, "https://", strlen("https://")) == 0;
}

static int read_token(const char *path, struct buffer *header, struct error *error)
{
    auto_buffer struct buffer token = {0};
    int result = file_read_secret(path, MAX_TOKEN_BYTES, &token);

    if (result < 0)
        return error_set(error, result,
                         "--token-file %.200s: %s. Give a file with the agent's token on one line.",
                         path,
                         result == -EBADMSG ? "it is not one line of text" : strerror(-result));
    buffer_printf(header, "Authorization: Bearer %s", buffer_string(&token));
    return 0;
}

int remote_check(struct options *options, struct error *error)
{
    static const char *const names[] = {"token-file", "timeout", NULL};
    size_t count = 0;

    for (size_t i = 0; i < options->inputs.count; i++) {
        const char *input = options->inputs.words[i];

        if (remote_is_url(input) && strpbrk(input, "@?#"))
            return error_set(error, -EINVAL,
                             "an agent's URL takes no user, password or query. Give one such as "
                             "http://web-3:9470, with --token-file and options such as --since.");
        count += remote_is_url(input);
    }
    if (count == 0)
        return options_refuse_given(options, names, "is for agents' URLs, and no input is one.",
                                    error);
    if (count > MAX_URLS)
        return error_set(error, -EINVAL, "give at most %d URLs. For a fleet, push to Pyroscope.",
                         MAX_URLS);
    options->remotes = calloc(1, sizeof(*options->remotes));
    if (!options->remotes)
        return error_no_memory(error);
    return options->query.token_file
               ? read_token(options->query.token_file, &options->remotes->authorization, error)
               : 0;
}

void remote_replies_release(struct remote_replies *replies)
{
    for (size_t i = 0; i < replies->count; i++)
        buffer_release(&replies->items[i].body);
    free(replies->items);
}

static bool is_missing(const struct options *options, const char *url)
{
    for (size_t i = 0; options->remotes && i < options->remotes->missing.count; i++) {
        if (options->remotes->missing.words[i] == url)
            return true;
    }
    return false;
}

void remote_give_up(const struct options *options, const char *url, const char *why)
{
    log_warning("leaving out %s: %s", url, why);
    word_list_add(&options->remotes->missing, url, &(struct error){0});
}

void remote_describe_missing(const struct options *options, struct buffer *out)
{
    size_t count = options->remotes ? options->remotes->missing.count : 0;

    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s%s%s", i ? ", " : "Partial: without ",
                      options->remotes->missing.words[i], i + 1 == count ? "." : "");
}

static void put_parameter(struct call *call, const char *key, const char *value)
{
    buffer_printf(&call->url, "&%s=", key);
    client_escape(call->client, value, &call->url);
}

static void put_time(struct call *call, const char *key, uint64_t unix_ns)
{
    if (unix_ns) {
        buffer_printf(&call->url, "&%s=", key);
        time_describe_exactly(unix_ns, &call->url);
    }
}

static void make_url(const struct options *options, struct remote_request request,
                     struct call *call)
{
    buffer_append(&call->url, call->agent, strlen(call->agent) - text_ends_with(call->agent, "/"));
    buffer_puts(&call->url, request.route);
    put_time(call, "since", request.range.since_unix_ns);
    put_time(call, "until", request.range.until_unix_ns);
    if (request.mode)
        put_parameter(call, "mode", request.mode);
    for (size_t i = 0; i < options->query.where.count; i++)
        put_parameter(call, "where", options->query.where.words[i]);
}

static bool take_body(void *context, const char *data, size_t size)
{
    struct buffer *body = context;

    buffer_append(body, data, size);
    return !body->failed && body->size <= MAX_REPLY_BYTES;
}

static void *send_call(void *context)
{
    struct call *call = context;

    client_send(call->client, &call->request, &call->reply);
    return NULL;
}

static void describe_failure(const struct call *call, struct buffer *out)
{
    const char *body = buffer_string(&call->reply.body);
    long status = call->reply.status;

    if (status == 0 || status == 200)
        buffer_printf(out, "%s. Check the agent and its --listen, or raise --timeout.",
                      call->reply.fault);
    else if (status == 401)
        buffer_puts(out, "it wants its token. Give the right one with --token-file.");
    else if (status == 404 && !text_after(body, "nothing was sampled"))
        buffer_puts(out,
                    "it serves no history. Give the --listen address of an agent of this version.");
    else if (status >= 300 && status < 400)
        buffer_puts(out, "it redirects, which is not followed. Give the agent's own URL.");
    else
        buffer_printf(out, "status %ld: %.*s", status, (int)strcspn(body, "\r\n"), body);
}

static bool finish_call(const struct options *options, struct call *call)
{
    auto_buffer struct buffer why = {0};

    if (call->has_thread)
        pthread_join(call->thread, NULL);
    else
        send_call(call);

    bool ok = call->reply.status == 200 && !call->reply.fault[0];

    if (!ok) {
        describe_failure(call, &why);
        remote_give_up(options, call->agent, buffer_string(&why));
    }
    client_reply_release(&call->reply);
    client_free(call->client);
    buffer_release(&call->url);
    return ok;
}

int remote_fetch(const struct options *options, const char *const *inputs, size_t count,
                 struct remote_request request, struct remote_replies *out, struct error *error)
{
    const char *const headers[] = {options->remotes ? options->remotes->authorization.data : NULL,
                                   NULL};
    auto_free struct call *calls = calloc(count + 1, sizeof(*calls));
    size_t usable = 0;
    int result = 0;

    out->items = calloc(count + 1, sizeof(*out->items));
    if (!calls || !out->items)
        return error_no_memory(error);
    out->count = count;
    for (size_t i = 0; result == 0 && i < count; i++) {
        struct call *call = &calls[i];

        usable += !remote_is_url(inputs[i]);
        if (!remote_is_url(inputs[i]) || is_missing(options, inputs[i]) ||
            (result = client_new(&(struct client_settings){.direct = true}, &call->client, error)) <
                0)
            continue;
        call->agent = inputs[i];
        make_url(options, request, call);
        call->request = (struct client_request){buffer_string(&call->url),
                                                headers,
                                                NULL,
                                                options->query.timeout_ns ?: REMOTE_TIMEOUT_NS,
                                                take_body,
                                                &out->items[i].body};
        call->has_thread = pthread_create(&call->thread, NULL, send_call, call) == 0;
    }
    for (size_t i = 0; i < count; i++) {
        out->items[i].ok = calls[i].agent && finish_call(options, &calls[i]);
        usable += out->items[i].ok;
    }
    return result == 0 && usable == 0 ? error_set(error, -EHOSTUNREACH, "no agent could be read.")
                                      : result;
}
