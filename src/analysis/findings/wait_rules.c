/* The rules about waiting: for a lock, a disk or the network, and for a blocked event loop. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/findings/rules.h"
#include "analysis/idle/roles.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/states.h"

/* Code in which a task waits for another machine. A row is the start of a path. */
static const char *const network_clients[] = {
    "asyncio/streams.py",
    "asyncio/selector_events.py",
    "aiobotocore/",
    "aiohttp/client",
    "aiokafka/",
    "aiomysql/",
    "aioredis/",
    "asyncmy/",
    "asyncpg/",
    "grpc/",
    "httpcore/",
    "motor/",
    "psycopg/",
    "pymongo/",
    "redis/",
    "gevent/_socket",
    "gevent/ssl.py",
};

/* What the library code between the application and a wait says of that wait. */
struct way {
    bool is_direct;      /* the application's own frame waits */
    bool acquires;       /* it takes a lock or a semaphore, and does not wait for an event */
    bool is_for_work;    /* it may wait for work: in a queue, a pipe, accept() or a server's loop */
    bool is_through_net; /* it is in one of network_clients */
};

static struct way way_of(const struct profile *profile, const struct charge *charge)
{
    uint32_t at = states_strip(profile, charge->stack);
    struct way way = {.is_direct = at == charge->own};

    for (; at != 0 && at != charge->own; at = profile_get_stack(profile, at)->caller) {
        struct code_place place = idle_place_of(profile, profile_stack_function(profile, at));
        const struct known_code *known = idle_role_of(place.path, place.name);

        way.is_for_work |= !place.path[0]; /* a folded run of frames may hide anything */
        way.acquires |= strcmp(place.name, "acquire") == 0 || strcmp(place.name, "__enter__") == 0;
        way.is_for_work |=
            known->role == ROLE_HELPER ? known->waits & (WAIT_QUEUE | WAIT_PIPE) : known->waits;
        for (size_t i = 0; i < ARRAY_SIZE(network_clients); i++)
            way.is_through_net |= text_after(place.path, network_clients[i]) != NULL;
    }
    return way;
}

/*
 * The kind of a wait that holds work up, or FINDING_KIND_COUNT. Inside a route or a job, every wait
 * does. Outside, a wait may be for work, so only the application's own plain ones count.
 */
static enum finding_kind kind_of_wait(const struct charges *charges, const struct charge *charge)
{
    if (charge->is_idle || charge->state == ACTIVITY_NONE)
        return FINDING_KIND_COUNT;
    if (charge->state == ACTIVITY_DISK_WAIT)
        return FINDING_DISK;

    struct way way = way_of(charges->profile, charge);
    bool is_plain = charge->own && !way.is_for_work;

    if (charge->state == ACTIVITY_AWAIT && charge->endpoint && (way.is_through_net || way.acquires))
        return way.acquires ? FINDING_LOCK : FINDING_NETWORK;
    if (charge->state == ACTIVITY_NETWORK_WAIT && (charge->endpoint || is_plain))
        return FINDING_NETWORK;
    if (charge->state == ACTIVITY_LOCK_WAIT &&
        (charge->endpoint || (is_plain && (way.is_direct || way.acquires))))
        return FINDING_LOCK;
    return FINDING_KIND_COUNT;
}

static bool has_endpoint(const struct charges *charges, const struct charge *charge)
{
    (void)charges;
    return charge->endpoint;
}

static uint64_t charge_thread(const struct charges *charges, const struct charge *charge)
{
    (void)charges;
    return charge->thread;
}

static bool is_at_work(const struct charges *charges, const struct charge *charge)
{
    return charge_runs(charges, charge) || (charge->endpoint && !charge->is_idle) ||
           kind_of_wait(charges, charge) != FINDING_KIND_COUNT;
}

/* The background threads of a server are left out, since many of them listen for something. */
static void judge_service(struct inquiry *inquiry, const struct charges *all, bool are_tasks)
{
    enum finding_kind kind = (enum finding_kind)(inquiry->rule - rules);
    bool serves =
        kind != FINDING_DISK && charges_sum(all, (struct choice){.test = has_endpoint}) > 0;
    auto_free struct charge *items = calloc(all->count, sizeof(*items));
    struct charges waits = {all->profile, items, 0, all->failed};
    double at_work = 0;
    struct culprit slow;

    *all->failed |= !items;
    for (size_t i = 0; items && i < all->count; i++) {
        const struct charge *charge = &all->items[i];

        if ((serves && !charge->endpoint) || !is_at_work(all, charge))
            continue;
        at_work += charge->threads;
        if (kind_of_wait(all, charge) == kind)
            items[waits.count++] = *charge;
    }
    charges_blame(&waits, (struct choice){0}, &slow);

    double threads = slow.finding.size;
    double seconds = (double)inquiry->evidence->span_ns / (double)NS_PER_SECOND;

    if (threads < inquiry->rule->least || threads < inquiry->rule->least_share * at_work)
        return;
    /* Many clients that each wait a little are not held up, though their waits add up. */
    if (!serves &&
        charges_heaviest(&waits, (struct choice){0}, charge_thread).threads < inquiry->rule->least)
        return;
    slow.finding.mode = are_tasks ? "await" : NULL;
    inquiry_report(inquiry, slow.finding,
                   "%s %s for %.1f s in all, %.0f%% of the %s' time at work%s", slow.name,
                   inquiry->rule->subject, threads * seconds, 100 * threads / at_work,
                   are_tasks ? "tasks" : "threads", slow.in_endpoint);
}

static void judge_ledger(struct inquiry *inquiry, struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->count;) {
        struct charges service = ledger_service_at(ledger, i);

        judge_service(inquiry, &service, ledger == &inquiry->awaits);
        i += service.count;
    }
}

void judge_waits(struct inquiry *inquiry)
{
    judge_ledger(inquiry, &inquiry->threads);
    judge_ledger(inquiry, &inquiry->awaits);
}

void judge_stalls(struct inquiry *inquiry)
{
    const struct stall_list *stalls = inquiry->evidence->stalls;
    const struct profile *symbols = stalls->symbols;
    auto_with(own_code_release) struct own_code own = {symbols, .apps = inquiry->evidence->apps};
    auto_with(stall_list_release) struct stall_list lines = {0};

    if (stalls->sum_count == 0)
        return;
    if (own_code_update(&own) < 0 || stall_list_by_line(stalls, own.apps, &lines) < 0) {
        inquiry->findings->failed = true;
        return;
    }
    array_for_each(row, lines.sums, lines.sum_count) {
        struct finding_place place = finding_place_of(symbols, row->frame);
        bool is_own = own_code_has(&own, profile_get_frame(symbols, row->frame)->function);
        struct finding finding = {
            .service = profile_label_value(symbols, row->labels, "service"),
            .endpoint = profile_label_value(symbols, row->labels, "endpoint"),
            .place = is_own ? place : (struct finding_place){0},
            .pid = row->pid,
            .size = (double)row->total_ns,
        };
        auto_buffer struct buffer text = {0};

        if (row->count > 1)
            buffer_printf(&text, "%" PRIu64 " times, for up to ", row->count);
        else
            buffer_puts(&text, "once, for ");
        stall_describe_length(row->longest_ns, &text);
        if (!is_own)
            buffer_printf(&text, ", by %s", place.function);
        if (finding.endpoint[0])
            buffer_printf(&text, ", in %s", finding.endpoint);
        inquiry_report(inquiry, finding, "the event loop was blocked %s", buffer_string(&text));
    }
}
