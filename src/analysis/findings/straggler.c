/*
 * One worker or rank that differs from its siblings. Siblings are the processes of a service that
 * lived through the span and were started the same way: all by a known server or pool, or none.
 */
#include "analysis/findings/rules.h"
#include "analysis/idle/roles.h"
#include "base/array.h"
#include "base/idmap.h"
#include "base/text.h"

#define MIN_SIBLINGS 2
/* Less wall time than this, and a process started or ended within the span. */
#define MIN_PRESENCE 0.8
/* The straggler spends at least this much of the span in one function. */
#define MIN_THREADS 0.5
/* That is at least this many times as much as any sibling spends there. */
#define MIN_RATIO 1.5

struct member {
    uint64_t process;
    double presence;
    double at_place; /* scratch, for the place that is being compared */
    bool is_worker;
};

struct family {
    struct member *members;
    size_t count, capacity;
    struct idmap indexes;
};

static void family_release(struct family *family)
{
    free(family->members);
    idmap_release(&family->indexes);
}

static bool is_of_worker(const struct profile *profile, uint32_t stack)
{
    for (; stack != 0; stack = profile_get_stack(profile, stack)->caller) {
        struct code_place place = idle_place_of(profile, profile_stack_function(profile, stack));

        if (idle_role_of(place.path, place.name)->role == ROLE_FORK ||
            text_after(place.path, "gunicorn/workers/"))
            return true;
    }
    return false;
}

static struct member *member_of(const struct family *family, const struct charge *charge)
{
    return &family->members[idmap_find(&family->indexes, charge->process + 1)->number - 1];
}

/* Samples without a PID are left out, since all of a host's would pass for one process. */
static bool gather(const struct charges *threads, struct family *family)
{
    array_for_each(at, threads->items, threads->count) {
        if (!charge_pid(at))
            continue;

        struct idmap_entry *entry = idmap_insert(&family->indexes, at->process + 1);

        if (!entry || array_reserve(family->members, family->capacity, family->count + 1) < 0)
            return false;
        if (!entry->number) {
            family->members[family->count] = (struct member){.process = at->process};
            entry->number = ++family->count;
        }

        struct member *member = member_of(family, at);

        member->presence += at->threads;
        member->is_worker = member->is_worker || is_of_worker(threads->profile, at->stack);
    }
    return true;
}

/* A process that sleeps or waits for the others, as their parent does, holds nobody up. */
static bool is_busy(const struct charges *charges, const struct charge *charge)
{
    if (charge->is_idle || (!charge->own && !charge->endpoint))
        return false;
    return charge->endpoint || charge->state == ACTIVITY_NONE ||
           charge->state == ACTIVITY_RUNNABLE || charge->state == ACTIVITY_DISK_WAIT ||
           (charge->state == ACTIVITY_SLEEP && is_of_worker(charges->profile, charge->stack));
}

static void sum_at_place(const struct charges *threads, struct family *family, uint64_t place)
{
    for (size_t i = 0; i < family->count; i++)
        family->members[i].at_place = 0;
    array_for_each(at, threads->items, threads->count) {
        if (charge_pid(at) && charge_place(threads, at) == place && is_busy(threads, at))
            member_of(family, at)->at_place += at->threads;
    }
}

static void compare(struct inquiry *inquiry, const struct charges *threads,
                    const struct family *family, const struct member *odd, uint64_t place)
{
    size_t siblings = 0;
    double most = 0;
    struct culprit slow;

    array_for_each(at, family->members, family->count) {
        if (at == odd || at->is_worker != odd->is_worker || at->presence < MIN_PRESENCE)
            continue;
        siblings++;
        most = at->at_place > most ? at->at_place : most;
    }
    if (siblings < MIN_SIBLINGS || odd->at_place - most < inquiry->rule->least ||
        odd->at_place < MIN_RATIO * most)
        return;
    charges_blame(threads, (struct choice){is_busy, odd->process, place}, &slow);
    inquiry_report(inquiry, slow.finding,
                   "process %d spends %.0f%% of the time in %s, and none of its %zu siblings more "
                   "than %.0f%%%s",
                   slow.finding.pid, 100 * odd->at_place, slow.name, siblings, 100 * most,
                   slow.in_endpoint);
}

void judge_straggler(struct inquiry *inquiry, const struct charges *threads)
{
    auto_with(family_release) struct family family = {0};
    auto_with(idmap_release) struct idmap compared = {0};

    *threads->failed |= !gather(threads, &family);
    for (size_t i = 0; !*threads->failed && family.count > MIN_SIBLINGS && i < family.count; i++) {
        const struct member *member = &family.members[i], *odd = member;
        struct heaviest place = charges_heaviest(
            threads, (struct choice){is_busy, .process = member->process}, charge_place);
        uint64_t key = place.threads >= MIN_THREADS ? charge_place(threads, place.example) : 0;

        if (key == 0 || idmap_find(&compared, key))
            continue;
        *threads->failed |= !idmap_insert(&compared, key);
        sum_at_place(threads, &family, key);
        for (size_t other = 0; other < family.count; other++)
            odd = family.members[other].at_place > odd->at_place ? &family.members[other] : odd;
        compare(inquiry, threads, &family, odd, key);
    }
}
