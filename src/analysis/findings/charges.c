/* Charges each sample once, and sums the charges of a service by any key. */
#include "analysis/findings/charges.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "analysis/idle/idle.h"
#include "base/array.h"
#include "base/idmap.h"
#include "profile/states.h"

void ledger_release(struct ledger *ledger)
{
    own_code_release(&ledger->own);
    free(ledger->items);
}

static uint32_t caller_of(const struct profile *profile, uint32_t stack)
{
    return profile_get_stack(profile, stack)->caller;
}

/* Whether a library is among the frames from `stack` up to `end`. Folded, it is a marker. */
static bool has_library(const struct own_code *own, uint32_t stack, uint32_t end)
{
    for (; stack != end && stack != 0; stack = caller_of(own->profile, stack)) {
        uint32_t function = profile_stack_function(own->profile, stack);

        if (own_code_category(own, function) == CATEGORY_LIBRARY ||
            (profile_get_function(own->profile, function)->kind == PROFILE_MARKER &&
             !is_state(own->profile, function)))
            return true;
    }
    return false;
}

uint32_t charged_stack(const struct own_code *own, uint32_t stack, bool serves)
{
    uint32_t at = stack;

    while (at != 0 && !own_code_has(own, profile_stack_function(own->profile, at)))
        at = caller_of(own->profile, at);
    return serves && !has_library(own, at, 0) && has_library(own, stack, at) ? 0 : at;
}

static enum activity state_of(const struct profile *profile, uint32_t stack)
{
    uint32_t leaf = profile_stack_function(profile, stack);
    const char *name = profile_get_string(profile, profile_get_function(profile, leaf)->name);

    if (category_of(profile, leaf) != CATEGORY_WAITING)
        return ACTIVITY_NONE;
    for (enum activity i = ACTIVITY_NONE + 1; i < ACTIVITY_COUNT; i++) {
        if (strcmp(name, activity_marker(i)) == 0)
            return i;
    }
    return ACTIVITY_OTHER_WAIT;
}

static struct charge charge_of(const struct own_code *own, const struct weight *sample)
{
    const struct profile *profile = own->profile;
    uint32_t endpoint = profile_label_id(profile, sample->labels, "endpoint");
    uint32_t pid = (uint32_t)strtoul(profile_label_value(profile, sample->labels, "pid"), NULL, 10);
    enum activity state = state_of(profile, sample->stack);

    return (struct charge){
        .service = profile_label_id(profile, sample->labels, "service"),
        .endpoint = endpoint,
        .thread = profile_label_id(profile, sample->labels, "tid"),
        .process = (uint64_t)profile_label_id(profile, sample->labels, "node") << 32 | pid,
        .stack = sample->stack,
        .own = charged_stack(own, sample->stack, endpoint != 0),
        .state = state,
        .collects = states_include(profile, sample->stack, ACTIVITY_GC),
        .is_idle = state != ACTIVITY_NONE && idle_stack(profile, sample->stack),
    };
}

static int by_service(const void *left, const void *right)
{
    const struct charge *a = left, *b = right;

    return (a->service > b->service) - (a->service < b->service);
}

int ledger_build(struct ledger *ledger, const struct profile *profile,
                 const struct evidence *evidence)
{
    auto_with(weights_release) struct weights all = {0};
    const struct weights *weights = evidence->weights ?: &all;

    if (!profile)
        return 0;
    if (!evidence->weights && weights_add_all(&all, profile, profile_shown_value(profile)) < 0)
        return -ENOMEM;
    ledger->own = (struct own_code){profile, .apps = evidence->apps};
    ledger->items = calloc(weights->count + 1, sizeof(*ledger->items));
    if (!ledger->items || own_code_update(&ledger->own) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < weights->count; i++) {
        const struct weight *sample = &weights->items[i];

        if (sample->value <= 0 || sample->stack == 0)
            continue;
        ledger->items[ledger->count] = charge_of(&ledger->own, sample);
        ledger->items[ledger->count++].threads = (double)sample->value / (double)evidence->span_ns;
    }
    qsort(ledger->items, ledger->count, sizeof(*ledger->items), by_service);
    return 0;
}

struct charges ledger_service_at(struct ledger *ledger, size_t index)
{
    const struct charge *first = &ledger->items[index];

    return (struct charges){
        ledger->own.profile, first,
        array_first_above(first, ledger->count - index, .service, first->service), &ledger->failed};
}

struct charges ledger_service_named(struct ledger *ledger, const char *service)
{
    for (size_t i = 0; i < ledger->count;) {
        struct charges charges = ledger_service_at(ledger, i);

        if (strcmp(profile_get_string(charges.profile, charges.items->service), service) == 0)
            return charges;
        i += charges.count;
    }
    return (struct charges){.failed = &ledger->failed};
}

uint64_t charge_place(const struct charges *charges, const struct charge *charge)
{
    return charge->own ? profile_stack_function(charges->profile, charge->own) + UINT64_C(1)
                       : UINT64_C(1) << 33 | charge->endpoint;
}

uint64_t charge_process(const struct charges *charges, const struct charge *charge)
{
    (void)charges;
    return charge->process;
}

bool charge_runs(const struct charges *charges, const struct charge *charge)
{
    (void)charges;
    return charge->state == ACTIVITY_NONE;
}

static bool is_chosen(const struct charges *charges, struct choice choice,
                      const struct charge *charge)
{
    return (!choice.process || charge->process == choice.process) &&
           (!choice.place || charge_place(charges, charge) == choice.place) &&
           (!choice.test || choice.test(charges, charge));
}

double charges_sum(const struct charges *charges, struct choice choice)
{
    double sum = 0;

    for (size_t i = 0; i < charges->count; i++)
        sum += is_chosen(charges, choice, &charges->items[i]) ? charges->items[i].threads : 0;
    return sum;
}

struct heaviest charges_heaviest(const struct charges *charges, struct choice choice,
                                 charge_key *key)
{
    const double scale = 1e9; /* the map holds integers */
    auto_with(idmap_release) struct idmap sums = {0};
    struct heaviest best = {0};

    for (size_t i = 0; i < charges->count; i++) {
        const struct charge *charge = &charges->items[i];

        if (!is_chosen(charges, choice, charge))
            continue;

        struct idmap_entry *sum = idmap_insert(&sums, key(charges, charge) + 1);

        if (!sum) {
            *charges->failed = true;
            break;
        }
        sum->number += (uint64_t)profile_scale(1, charge->threads * scale);
        if (!best.example || (double)sum->number / scale > best.threads)
            best = (struct heaviest){charge, (double)sum->number / scale};
    }
    return best;
}

static uint64_t charge_endpoint(const struct charges *charges, const struct charge *charge)
{
    (void)charges;
    return charge->endpoint;
}

/* The charged line; or, outside the application, the innermost function. */
static uint64_t charge_detail(const struct charges *charges, const struct charge *charge)
{
    const struct profile *profile = charges->profile;

    return charge->own ? profile_get_stack(profile, charge->own)->frame
                       : profile_stack_function(profile, states_strip(profile, charge->stack));
}

static void name_place(const struct charges *charges, const struct charge *charge,
                       struct culprit *out)
{
    const struct profile *profile = charges->profile;
    uint32_t stack = charge->own ?: states_strip(profile, charge->stack);
    struct finding_place place =
        finding_place_of(profile, profile_get_stack(profile, stack)->frame);

    if (charge->own) {
        out->finding.place = place;
        snprintf(out->name, sizeof(out->name), "%s", place.function);
    } else {
        snprintf(out->name, sizeof(out->name),
                 "code outside the application (mostly %.80s%s%.100s)", place.function,
                 place.short_path[0] ? " of " : "", place.short_path);
    }
}

void charges_blame(const struct charges *charges, struct choice choice, struct culprit *out)
{
    struct heaviest place = charges_heaviest(charges, choice, charge_place);

    *out = (struct culprit){0};
    if (!place.example)
        return;
    choice.place = charge_place(charges, place.example);

    struct heaviest detail = charges_heaviest(charges, choice, charge_detail);
    struct heaviest endpoint = charges_heaviest(charges, choice, charge_endpoint);
    struct heaviest process = charges_heaviest(charges, choice, charge_process);

    if (!detail.example || !endpoint.example || !process.example)
        return;
    out->finding = (struct finding){
        .service = profile_get_string(charges->profile, place.example->service),
        .node = profile_get_string(charges->profile, (uint32_t)(process.example->process >> 32)),
        .pid = charge_pid(process.example),
        .size = place.threads,
    };
    name_place(charges, detail.example, out);
    if (endpoint.example->endpoint && endpoint.threads > place.threads / 2) {
        out->finding.endpoint = profile_get_string(charges->profile, endpoint.example->endpoint);
        snprintf(out->in_endpoint, sizeof(out->in_endpoint), ", in %s", out->finding.endpoint);
    }
}
