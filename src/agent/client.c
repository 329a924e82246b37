/* Drives libcurl through its multi interface, which another thread can interrupt. */
#include "agent/client.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/queue.h>

#include "agent/library.h"
#include "base/clock.h"
#include "base/limits.h"

#define CONNECT_TIMEOUT_MS 5000L
#define KEEPALIVE_SECONDS 30L
#define SHARED_CA_SECONDS 10L
#define MAX_KEPT_BYTES 65536
#define MAX_POLL_MS 60000
#define MAX_RETRY_AFTER_SECONDS 86400

/* clang-format off */
#define FUNCTIONS(X) \
    X(curl_global_init) X(curl_free) X(curl_slist_append) X(curl_slist_free_all) \
    X(curl_easy_init) X(curl_easy_cleanup) X(curl_easy_escape) X(curl_easy_setopt) \
    X(curl_easy_getinfo) X(curl_easy_strerror) \
    X(curl_multi_init) X(curl_multi_cleanup) X(curl_multi_add_handle) X(curl_multi_remove_handle) \
    X(curl_multi_perform) X(curl_multi_poll) X(curl_multi_wakeup) X(curl_multi_info_read) \
    X(curl_multi_setopt) \
    X(curl_url) X(curl_url_cleanup) X(curl_url_set) X(curl_url_get)
/* clang-format on */

struct functions {
    FUNCTIONS(LIBRARY_MEMBER)
};

/* A request under way. */
struct exchange {
    LIST_ENTRY(exchange) link;
    const struct functions *curl;
    CURL *easy;
    struct curl_slist *headers;
    bool lacks_ca_folder; /* the system's was left out, in order to share the CA cache */
    struct client_request request;
    struct client_reply *reply;
};

struct client {
    struct functions curl;
    struct client_settings settings;
    CURLM *multi; /* holds the connections */
    LIST_HEAD(, exchange) exchanges;
    bool needs_ca_folder; /* the CA bundle alone has failed to verify a server */
    atomic_bool cancelled;
};

int client_new(const struct client_settings *settings, struct client **out, struct error *error)
{
    static const char *const symbols[] = {FUNCTIONS(LIBRARY_NAME) NULL};
    auto_with(client_freep) struct client *client = calloc(1, sizeof(*client));
    int result;

    if (!client)
        return error_no_memory(error);
    result =
        library_load(&(struct library){"libcurl.so.4", "libcurl4", symbols}, &client->curl, error);
    if (result < 0)
        return result;
    client->settings = *settings;
    if (client->curl.curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
        client->multi = client->curl.curl_multi_init();
    if (!client->multi)
        return error_set(error, -EIO, "libcurl cannot start. %s", limits_start_remedy(-EIO));
    /* By default, libcurl closes most connections whenever few requests are under way. */
    client->curl.curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)CLIENT_MAX_REQUESTS);
    *out = take_ptr(client);
    return 0;
}

void client_free(struct client *client)
{
    if (client && client->multi)
        client->curl.curl_multi_cleanup(client->multi);
    free(client);
}

static char *get_part(const struct functions *curl, CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = NULL, *copy;

    curl->curl_url_get(url, part, &text, flags);
    copy = text ? strdup(text) : NULL;
    curl->curl_free(text);
    return copy;
}

static int split_url(const struct functions *curl, CURLU *url, struct client_url *out)
{
    auto_free char *scheme = get_part(curl, url, CURLUPART_SCHEME, 0);
    auto_free char *host = get_part(curl, url, CURLUPART_HOST, 0);
    auto_free char *port = get_part(curl, url, CURLUPART_PORT, 0);
    auto_free char *user = get_part(curl, url, CURLUPART_USER, 0);
    auto_free char *password = get_part(curl, url, CURLUPART_PASSWORD, 0);
    auto_buffer struct buffer origin = {0}, credentials = {0};

    out->user = get_part(curl, url, CURLUPART_USER, CURLU_URLDECODE);
    out->password = get_part(curl, url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    out->path = get_part(curl, url, CURLUPART_PATH, 0);
    out->query = get_part(curl, url, CURLUPART_QUERY, 0);
    if (!scheme || !host || !out->path ||
        (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
        return -EINVAL;
    for (size_t size = strlen(out->path); size > 0 && out->path[size - 1] == '/';)
        out->path[--size] = '\0';
    buffer_printf(&origin, "%s://%s%s%s", scheme, host, port ? ":" : "", port ? port : "");
    if (user || password)
        buffer_printf(&credentials, "%s:%s@", user ? user : "", password ? password : "");
    out->origin = take_ptr(origin.data);
    out->credentials = take_ptr(credentials.data);
    return origin.failed || credentials.failed ? -ENOMEM : 0;
}

int client_parse_url(struct client *client, const char *text, struct client_url *out)
{
    const struct functions *curl = &client->curl;
    const char *authority = strstr(text, "://");
    CURLU *url;
    int result = -EINVAL;

    /* With an unescaped slash in a password, the text before it would be logged as the host. */
    if (!authority || strchr(authority + 3 + strcspn(authority + 3, "/?#"), '@'))
        return -EINVAL;
    url = curl->curl_url();
    if (!url)
        return -ENOMEM;
    if (curl->curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK)
        result = split_url(curl, url, out);
    curl->curl_url_cleanup(url);
    return result;
}

void client_url_release(struct client_url *url)
{
    free(url->origin);
    free(url->user);
    free(url->password);
    free(url->path);
    free(url->query);
    free(url->credentials);
}

static void append_bounded(struct buffer *kept, const char *data, size_t size)
{
    size_t room = MAX_KEPT_BYTES - kept->size;

    buffer_append(kept, data, size < room ? size : room);
}

static size_t take_header(char *data, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;

    append_bounded(&exchange->reply->headers, data, size * count);
    return size * count;
}

static size_t take_body(char *data, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    const struct client_request *request = &exchange->request;
    long status = 0;

    exchange->curl->curl_easy_getinfo(exchange->easy, CURLINFO_RESPONSE_CODE, &status);
    if (request->stream && status == 200)
        return request->stream(request->context, data, size * count) ? size * count : 0;
    append_bounded(&exchange->reply->body, data, size * count);
    return exchange->reply->body.size < MAX_KEPT_BYTES ? size * count : 0;
}

static bool add_header(struct exchange *exchange, const char *header)
{
    struct curl_slist *longer = exchange->curl->curl_slist_append(exchange->headers, header);

    exchange->headers = longer ?: exchange->headers;
    return longer != NULL;
}

/*
 * Loading the system's CA bundle costs a connection about 1 MiB and 30 ms. So concurrent requests
 * share libcurl's cached copy, which it allows only without a CA folder. A lone request loads the
 * bundle anew, so that a replaced file counts at once.
 */
static void choose_authorities(const struct client *client, struct exchange *exchange)
{
    CURL *easy = exchange->easy;
    const struct functions *curl = &client->curl;
    bool shares = false;

#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* An older library has no such cache, and refuses the option. */
    shares = !LIST_EMPTY(&client->exchanges) && !client->needs_ca_folder;
    shares &= curl->curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT,
                                     shares ? SHARED_CA_SECONDS : 0L) == CURLE_OK;
#endif
    /* A TLS library without certificate folders refuses this option, which is harmless. */
    if (shares || client->settings.ca_file)
        curl->curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    exchange->lacks_ca_folder = shares && !client->settings.ca_file;
}

static bool configure(struct client *client, struct exchange *exchange)
{
    const struct client_request *request = &exchange->request;
    /* Many receivers never send the "100 Continue" that libcurl would wait for. */
    bool has_headers = add_header(exchange, "Expect:");
    CURLcode code = CURLE_OK;

    for (size_t i = 0; has_headers && request->headers[i]; i++)
        has_headers = add_header(exchange, request->headers[i]);
#define SET(option, value)                                                                         \
    (code = code ? code : client->curl.curl_easy_setopt(exchange->easy, CURLOPT_##option, value))
    SET(URL, request->url);
    SET(HTTPHEADER, exchange->headers);
    SET(USERAGENT, "pyspybpf/" PYSPYBPF_VERSION);
    SET(NOSIGNAL, 1L);
    SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    /* With HTTP/2, a silently dead connection would be reused after a request timed out. */
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    SET(TIMEOUT_MS, (long)(request->timeout_ns / NS_PER_MS));
    SET(TCP_KEEPALIVE, 1L);
    SET(TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    SET(TCP_KEEPINTVL, KEEPALIVE_SECONDS / 3);
    SET(HEADERFUNCTION, take_header);
    SET(HEADERDATA, exchange);
    SET(WRITEFUNCTION, take_body);
    SET(WRITEDATA, exchange);
    if (request->body) {
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body->size);
        SET(POSTFIELDS, buffer_string(request->body));
    }
    if (client->settings.direct)
        SET(PROXY, "");
    if (client->settings.ca_file)
        SET(CAINFO, client->settings.ca_file);
#undef SET
    choose_authorities(client, exchange);
#if CURL_AT_LEAST_VERSION(7, 87, 0) /* an older library refuses it */
    /* Else giving up on a request would wait for a name server that does not answer. */
    client->curl.curl_easy_setopt(exchange->easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    return has_headers && code == CURLE_OK;
}

/* libcurl's fuller messages are not used: they can quote a proxy's URL with its password. */
static void describe_fault(const struct exchange *exchange, CURLcode code)
{
    struct client_reply *reply = exchange->reply;
    long number = 0, proxy_status = 0;
    const char *text = exchange->curl->curl_easy_strerror(code);

    exchange->curl->curl_easy_getinfo(exchange->easy, CURLINFO_OS_ERRNO, &number);
    exchange->curl->curl_easy_getinfo(exchange->easy, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
    if (code == CURLE_COULDNT_CONNECT && number != 0)
        text = strerror((int)number);
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        text = "its certificate is not trusted, has expired or is for another name";
    if (proxy_status >= 300)
        snprintf(reply->fault, sizeof(reply->fault), "the proxy answered %ld", proxy_status);
    else
        snprintf(reply->fault, sizeof(reply->fault), "%s", text);
}

void client_escape(struct client *client, const char *text, struct buffer *out)
{
    char *escaped = client->curl.curl_easy_escape(NULL, text, 0);

    out->failed |= !escaped;
    buffer_puts(out, escaped ?: "");
    client->curl.curl_free(escaped);
}

static void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    exchange->curl->curl_easy_cleanup(exchange->easy);
    exchange->curl->curl_slist_free_all(exchange->headers);
    free(exchange);
}
DEFINE_CLEANUP(struct exchange, exchange_free)

bool client_start(struct client *client, const struct client_request *request,
                  struct client_reply *reply)
{
    const struct functions *curl = &client->curl;
    auto_with(exchange_freep) struct exchange *exchange = malloc(sizeof(*exchange));

    if (exchange)
        *exchange = (struct exchange){
            .curl = curl, .easy = curl->curl_easy_init(), .request = *request, .reply = reply};
    if (!exchange || !exchange->easy || !configure(client, exchange) ||
        curl->curl_multi_add_handle(client->multi, exchange->easy) != CURLM_OK) {
        snprintf(reply->fault, sizeof(reply->fault), "%s",
                 curl->curl_easy_strerror(CURLE_OUT_OF_MEMORY));
        return false;
    }
    LIST_INSERT_HEAD(&client->exchanges, exchange, link);
    exchange = NULL;
    return true;
}

static struct client_reply *finish(struct client *client, struct exchange *exchange, CURLcode code)
{
    struct client_reply *reply = exchange->reply;
    curl_off_t seconds = 0;

    client->curl.curl_multi_remove_handle(client->multi, exchange->easy);
    client->curl.curl_easy_getinfo(exchange->easy, CURLINFO_RESPONSE_CODE, &reply->status);
    client->curl.curl_easy_getinfo(exchange->easy, CURLINFO_RETRY_AFTER, &seconds);
    if (code != CURLE_OK)
        describe_fault(exchange, code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        client->needs_ca_folder |= exchange->lacks_ca_folder;
    if (reply->status < 200)
        reply->status = 0;
    if (seconds > MAX_RETRY_AFTER_SECONDS)
        seconds = MAX_RETRY_AFTER_SECONDS;
    reply->retry_after_ns = seconds > 0 ? (uint64_t)seconds * NS_PER_SECOND : 0;
    LIST_REMOVE(exchange, link);
    exchange_free(exchange);
    return reply;
}

/* Does what can be done without waiting. Returns the reply to a request that has ended, or NULL. */
static struct client_reply *advance(struct client *client)
{
    struct exchange *exchange = LIST_FIRST(&client->exchanges);
    int count;
    bool works =
        !client->cancelled && client->curl.curl_multi_perform(client->multi, &count) == CURLM_OK;
    const CURLMsg *message = client->curl.curl_multi_info_read(client->multi, &count);

    while (message && exchange && exchange->easy != message->easy_handle)
        exchange = LIST_NEXT(exchange, link);
    if (!exchange || (works && !message))
        return NULL;
    return finish(client, exchange, message ? message->data.result : CURLE_ABORTED_BY_CALLBACK);
}

/* Also returns when a socket is ready, or on client_wake(). */
static void poll_until(struct client *client, uint64_t deadline_ns)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t ms = deadline_ns > now_ns ? (deadline_ns - now_ns) / NS_PER_MS + 1 : 0;

    client->curl.curl_multi_poll(client->multi, NULL, 0, ms < MAX_POLL_MS ? (int)ms : MAX_POLL_MS,
                                 NULL);
}

struct client_reply *client_wait(struct client *client, uint64_t deadline_ns)
{
    struct client_reply *reply = advance(client);

    if (!reply && !client->cancelled)
        poll_until(client, deadline_ns);
    return reply;
}

void client_send(struct client *client, const struct client_request *request,
                 struct client_reply *reply)
{
    if (!client_start(client, request, reply))
        return;
    while (!client_wait(client, UINT64_MAX))
        continue;
}

void client_reply_release(struct client_reply *reply)
{
    buffer_release(&reply->headers);
    buffer_release(&reply->body);
}

bool client_reply_header(const struct client_reply *reply, const char *name, struct buffer *out)
{
    size_t size = strlen(name);
    bool found = false;

    for (const char *line = buffer_string(&reply->headers); (line = strchr(line, '\n'));) {
        line++;
        if (strncasecmp(line, name, size) != 0 || line[size] != ':')
            continue;
        if (found)
            buffer_putc(out, ',');
        buffer_append(out, line + size + 1, strcspn(line + size + 1, "\r\n"));
        found = true;
    }
    return found;
}

void client_wake(struct client *client)
{
    client->curl.curl_multi_wakeup(client->multi);
}

void client_cancel(struct client *client)
{
    client->cancelled = true;
    client_wake(client);
}

bool client_pause(struct client *client, uint64_t duration_ns)
{
    uint64_t end_ns = clock_now_ns() + duration_ns;

    while (!client->cancelled && clock_now_ns() < end_ns)
        poll_until(client, end_ns);
    return !client->cancelled;
}
