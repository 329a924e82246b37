/* Scans the dicts of all modules and classes, and unwraps only the entries with the wanted name. */
#include "python/code/finder.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "base/text.h"
#include "python/object/dict.h"
#include "python/object/unwrap.h"

#define ALLOWANCE_BYTES ((size_t)2 << 30)
#define DEADLINE_NS (8 * NS_PER_SECOND)
#define MAX_CLASS_DEPTH 4
#define MAX_CONSTANTS 1024
#define MAX_SEEN (1 << 21)
#define LOCALS "<locals>."

enum verdict {
    UNSEEN,
    NO,
    YES,
};

struct search {
    const struct python_runtime *runtime;
    struct python_memory memory;
    const char *wanted;
    char *key;         /* the name of the function, or of the one enclosing it, in its dict */
    const char *inner; /* what follows that in `wanted` */
    struct idmap keys, types, classes; /* caches: is `key`; is a metaclass; was searched */
    struct python_finds *out;
};

static void search_release(struct search *search)
{
    free(search->key);
    idmap_release(&search->keys);
    idmap_release(&search->types);
    idmap_release(&search->classes);
}

void python_finds_release(struct python_finds *finds)
{
    while (finds->count > 0)
        free(finds->items[--finds->count].name);
}

static uint64_t fingerprint(struct python_memory *memory, uint64_t code)
{
    const uint64_t fields[] = {python_type_of(memory, code),
                               python_word(memory, code, memory->walk->code_name),
                               python_word(memory, code, memory->walk->code_line_table),
                               (uint32_t)python_int(memory, code, memory->walk->code_first_line)};

    return XXH3_64bits(fields, sizeof(fields));
}

static bool is_wanted(const char *wanted, const char *module, const char *qualified)
{
    auto_buffer struct buffer full = {0};
    bool exact = strchr(wanted, ':');

    buffer_printf(&full, "%s%c%s", module, exact ? ':' : '.', qualified);
    if (!text_ends_with(buffer_string(&full), wanted))
        return false;
    return full.size == strlen(wanted) ||
           (!exact && full.data[full.size - strlen(wanted) - 1] == '.');
}

static void add_find(struct search *search, uint64_t code, const char *module,
                     const char *qualified)
{
    struct python_finds *finds = search->out;
    struct python_find find = {.code = code, .fingerprint = fingerprint(&search->memory, code)};

    for (size_t i = 0; i < finds->count; i++) {
        if (finds->items[i].code == code)
            return;
    }
    if (finds->count < FINDER_MAX_FINDS && is_wanted(search->wanted, module, qualified) &&
        asprintf(&find.name, "%s:%s", module, qualified) >= 0)
        finds->items[finds->count++] = find;
}

static bool code_is_named(struct search *search, uint64_t code, const char *name, size_t size)
{
    struct python_memory *memory = &search->memory;

    if (python_type_of(memory, code) != search->runtime->code_type)
        return false;

    auto_free char *own =
        python_copy_text(memory, python_word(memory, code, memory->inspection->code_bare_name));

    return own && strlen(own) == size && memcmp(own, name, size) == 0;
}

/* The code of a nested function or class is a constant of what encloses it. */
static void descend(struct search *search, uint64_t code, const char *rest, const char *module,
                    const char *qualified)
{
    struct python_memory *memory = &search->memory;

    if (!*rest) {
        add_find(search, code, module, qualified);
        return;
    }

    const char *name = text_after(rest + 1, LOCALS) ?: rest + 1;
    size_t size = strcspn(name, ".");
    auto_free uint64_t *constants = calloc(MAX_CONSTANTS, sizeof(*constants));
    uint64_t tuple = python_word(memory, code, memory->inspection->code_constants);
    size_t count = constants ? python_read_tuple(memory, tuple, constants, MAX_CONSTANTS) : 0;

    for (size_t i = 0; i < count; i++) {
        if (code_is_named(search, constants[i], name, size))
            descend(search, constants[i], name + size, module, qualified);
    }
}

/* Before 3.11 only the function has a qualified name, which a decorator may have changed. */
static void qualify(struct search *search, uint64_t function, uint64_t code, const char *class_name,
                    struct buffer *out)
{
    struct python_memory *memory = &search->memory;
    uint16_t own = memory->objects->function_qualname;
    uint64_t name = !(memory->walk->flags & LAYOUT_BARE_NAMES)
                        ? python_word(memory, code, memory->walk->code_name)
                    : own ? python_word(memory, function, own)
                          : 0;

    if (python_read_text(memory, name, out) < 0 ||
        !text_ends_with(buffer_string(out), search->key)) {
        buffer_truncate(out, 0);
        buffer_printf(out, "%s%s%s", class_name, class_name[0] ? "." : "", search->key);
    }
    buffer_puts(out, search->inner);
}

static void search_attribute(struct search *search, uint64_t attribute, const char *class_name)
{
    struct python_memory *memory = &search->memory;
    struct unwrapping unwrapping = UNWRAPPING_OF(attribute);

    for (uint64_t function; (function = python_unwrap_next(memory, &unwrapping));) {
        uint64_t code = python_word(memory, function, memory->objects->function_code);

        if (!code_is_named(search, code, search->key, strlen(search->key)))
            continue;

        uint64_t globals = python_word(memory, function, memory->inspection->function_globals);
        auto_free char *module =
            python_copy_text(memory, python_dict_get(memory, globals, "__name__"));
        auto_buffer struct buffer qualified = {0};

        qualify(search, function, code, class_name, &qualified);
        descend(search, code, search->inner, module ?: "", buffer_string(&qualified));
    }
}

/* Caches the result of `test`, since a few keys and types come up again and again. */
static bool test_once(struct search *search, struct idmap *verdicts, uint64_t object,
                      bool (*test)(struct search *search, uint64_t object))
{
    struct idmap_entry *entry = verdicts->count < MAX_SEEN ? idmap_insert(verdicts, object) : NULL;

    if (entry && entry->number == UNSEEN)
        entry->number = test(search, object) ? YES : NO;
    return entry && entry->number == YES;
}

static bool is_wanted_key(struct search *search, uint64_t key)
{
    auto_free char *text = python_copy_text(&search->memory, key);
    bool is_private = text_after(search->key, "__") && !text_ends_with(search->key, "__");

    return text &&
           (is_private ? text_ends_with(text, search->key) : strcmp(text, search->key) == 0);
}

static bool is_metaclass(struct search *search, uint64_t type)
{
    struct python_memory *memory = &search->memory;
    char name[PYTHON_TYPE_NAME_BYTES];

    python_type_name(memory, type, name);
    return python_word(memory, type, memory->objects->type_flags) >> FAMILY_TYPE & 1 ||
           (memory->objects->class_dict && strcmp(name, "classobj") == 0);
}

static void search_class(struct search *search, uint64_t class, int depth);

static void search_dict(struct search *search, uint64_t dict, const char *class_name, int depth)
{
    struct dict_scan scan;

    for (dict_scan_start(&scan, &search->memory, dict); dict_scan_next(&scan);) {
        uint64_t value = dict_scan_value(&scan);

        if (test_once(search, &search->types, python_type_of(&search->memory, value), is_metaclass))
            search_class(search, value, depth + 1);
        else if (test_once(search, &search->keys, scan.key, is_wanted_key))
            search_attribute(search, value, class_name);
    }
}

static void search_class(struct search *search, uint64_t class, int depth)
{
    struct python_memory *memory = &search->memory;
    const struct object_layout *objects = memory->objects;
    bool is_classic = !python_is(memory, class, FAMILY_TYPE);

    if (depth > MAX_CLASS_DEPTH || idmap_find(&search->classes, class) ||
        search->classes.count >= MAX_SEEN || !idmap_insert(&search->classes, class) ||
        !(is_classic || python_word(memory, class, objects->type_flags) & TYPE_ON_HEAP))
        return;

    auto_free char *name = python_copy_text(
        memory,
        python_word(memory, class, is_classic ? objects->class_name : objects->type_qualname));

    search_dict(search,
                python_word(memory, class, is_classic ? objects->class_dict : objects->type_dict),
                name ?: "", depth);
}

static int split_name(struct search *search)
{
    const char *colon = strchr(search->wanted, ':'), *start = colon ? colon + 1 : search->wanted;
    const char *end = strstr(start, "." LOCALS) ?: start + strlen(start);
    const char *dot = memrchr(start, '.', (size_t)(end - start));

    start = dot ? dot + 1 : start;
    search->inner = end;
    search->key = strndup(start, (size_t)(end - start));
    return search->key ? 0 : -ENOMEM;
}

static void search_modules(struct search *search)
{
    struct python_memory *memory = &search->memory;
    uint64_t interpreters[PYTHON_MAX_INTERPRETERS];
    size_t count = python_list_interpreters(memory, search->runtime, interpreters);

    for (size_t i = 0; i < count; i++) {
        uint64_t modules =
            python_word(memory, interpreters[i], memory->objects->interpreter_modules);
        struct dict_scan scan;

        for (dict_scan_start(&scan, memory, modules); dict_scan_next(&scan);)
            search_dict(search, python_plain_dict(memory, dict_scan_value(&scan)), "", 0);
    }
}

int python_find_in_module(const struct python_runtime *runtime, pid_t pid, uint64_t module,
                          const char *wanted, struct python_finds *out)
{
    auto_free struct remote_cache *cache = remote_cache_new();
    auto_with(search_release) struct search search = {
        runtime, python_memory_of(runtime, pid, ALLOWANCE_BYTES), wanted, .out = out};
    struct python_memory *memory = &search.memory;

    if (!cache || split_name(&search) < 0)
        return -ENOMEM;
    memory->remote.cache = cache;
    memory->remote.deadline_ns = clock_now_ns() + DEADLINE_NS;
    if (module)
        search_dict(&search, python_plain_dict(memory, module), "", 0);
    else
        search_modules(&search);
    if (memory->remote.pid == 0)
        return -ESRCH;
    return memory->remote.has_refused ? -E2BIG : 0;
}

int python_find_function(const struct python_runtime *runtime, pid_t pid, const char *wanted,
                         struct python_finds *out)
{
    return python_find_in_module(runtime, pid, 0, wanted, out);
}

bool python_find_holds(const struct python_runtime *runtime, pid_t pid,
                       const struct python_find *find)
{
    struct python_memory memory = python_memory_of(runtime, pid, ALLOWANCE_BYTES);

    return fingerprint(&memory, find->code) == find->fingerprint || memory.remote.pid == 0;
}
