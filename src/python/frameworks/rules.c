/* Hashes the names in the table of frameworks, and links each step to those that follow it. */
#include "python/frameworks/rules.h"

#include <assert.h>
#include <string.h>

#include "base/cleanup.h"
#include "python/frameworks/table.h"

struct compiler {
    struct label_rules *out;
    uint64_t secret; /* the hash of the secret that marks traced requests, or 0 */
    uint8_t used;    /* steps */
};

uint64_t rules_hash(const char *name, size_t size)
{
    uint8_t padded[MAX_NAME_BYTES + 16];

    if (size > MAX_NAME_BYTES)
        return 1;
    memcpy(padded, name, size);
    return hash_padded(hash_of(size), padded, size, MAX_NAME_BYTES);
}

static uint64_t hash_string(const char *name)
{
    return rules_hash(name, strlen(name));
}

static size_t rule_length(const struct written_step *rule)
{
    size_t length = 1;

    while (rule[length - 1].kind < FIRST_FINAL_STEP)
        length++;
    return length;
}

/* `after` is the step that follows the rule, or 0 if it is the last. */
static void add_rule(struct compiler *compiler, const struct written_step *rule, size_t length,
                     uint8_t after)
{
    struct rule_step *steps = &compiler->out->steps[compiler->used];

    assert(compiler->used + length <= MAX_STEPS);
    for (size_t i = 0; i < length && rule[i].name; i++) {
        size_t size = strcspn(rule[i].name, "*"), next = i + 1;

        while (next < length && rule[next].is_alternative)
            next++;
        steps[i] = (struct rule_step){
            .name = rules_hash(rule[i].name, size),
            .kind = rule[i].kind,
            .next = next < length ? compiler->used + next : 0,
            .otherwise = next > i + 1 ? compiler->used + i + 1 : after,
            .max_bytes = rule[i].name[size] ? size : MAX_STEP_NAME_BYTES,
        };
        if (rule[i].kind == STEP_HEADERS) {
            steps[i].name = compiler->secret;
            steps[i].next = after;
        }
    }
    compiler->used += length;
}

/* Returns the first step, or 0 if there are no rules. */
static uint8_t add_rules(struct compiler *compiler, const struct written_step *rule)
{
    uint8_t first = rule->name ? compiler->used : 0;

    for (size_t length; rule->name; rule += length) {
        length = rule_length(rule);
        if (rule[length - 1].kind != STEP_HEADERS || compiler->secret)
            add_rule(compiler, rule, length, rule[length].name ? compiler->used + length : 0);
    }
    return first;
}

static void add_sites(struct compiler *compiler, const struct label_choice *choice)
{
    struct label_rules *out = compiler->out;
    const struct framework_site *site;

    for (uint32_t role = 1; (site = framework_site_at(role - 1)); role++) {
        const char *dot = strrchr(site->function, '.');
        bool repeats = role > 1 && site->rules == framework_site_at(role - 2)->rules;

        if (site->kind >= SITE_TRIO ? !choice->loops : choice->no_endpoints)
            continue;
        out->roles[role] =
            (struct role){hash_string(site->module), hash_string(dot ? dot + 1 : site->function)};
        out->first_steps[role] =
            repeats ? out->first_steps[role - 1] : add_rules(compiler, site->rules);
        out->roles_of[site->kind] |= 1U << role;
    }
    for (size_t i = 0; i < ARRAY_SIZE(future_names); i++)
        out->future_names[i] = hash_string(future_names[i]);
}

void rules_compile(const struct label_choice *choice, const struct request_key *traced,
                   struct label_rules *out)
{
    static const struct written_step value_rule[] = {{STEP_VALUE, "", false}, {0}};
    struct compiler compiler = {out, .used = 1};

    if (traced && traced->name_bytes)
        compiler.secret = rules_hash((const char *)traced->secret, traced->secret_bytes);
    memset(out, 0, sizeof(*out));
    add_sites(&compiler, choice);
    out->running_loop = hash_string(RUNNING_LOOP_KEY);
    for (size_t i = 0; i < choice->variable_count; i++)
        out->variables[i] = (struct variable_rule){hash_string(choice->variables[i]),
                                                   add_rules(&compiler, value_rule)};
    if (choice->spans)
        out->variables[choice->variable_count] =
            (struct variable_rule){hash_string(SPAN_VARIABLE), add_rules(&compiler, span_rule)};
}
