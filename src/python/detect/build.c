/* Picks a build's row of the generated layouts, and lets its own debug offsets override it. */
#include "python/detect/build.h"

#include <stdio.h>
#include <string.h>

#define RELEASE_ALPHA 0xa
#define RELEASE_BETA 0xb
#define RELEASE_CANDIDATE 0xc

/* The words that start every _Py_DebugOffsets. */
enum {
    TABLE_COOKIE,
    TABLE_VERSION,
    TABLE_FREE_THREADED
};

struct layout_row {
    uint32_t version_hex;
    unsigned patch_limit; /* if not 0, the row is only for the patch releases before this one */
    unsigned traits;
    struct python_offsets offsets;
    /* For each offset, the word of _Py_DebugOffsets that holds it, or 0. */
    struct python_offsets table_words;
    /* The offsets that differ with PYTHON_ARM64_GLIBC and that no such word holds; else 0. */
    struct python_offsets arm64_glibc;
};

/* A version's plain row comes first, and variants that differ from it follow. */
static const struct layout_row rows[] = {
#include "python/detect/layouts.inc"
};

static const struct {
    const char *reason; /* after "Python 3.5.2" */
    const char *remedy;
} obstacles[] = {
    [OBSTACLE_UNKNOWN_VERSION] = {"is not a supported version",
                                  "Use CPython 2.7 or 3.6 to 3.15, or look for a newer pyspybpf."},
    [OBSTACLE_NO_VERSION] = {"does not tell its version", "Use an unmodified build of CPython."},
    [OBSTACLE_PRERELEASE] = {"is a prerelease, whose internals are not settled",
                             "Use a final release or a release candidate."},
    [OBSTACLE_FOREIGN_MACHINE] = {"is a 32-bit or emulated build", "Use a native 64-bit one."},
    [OBSTACLE_NO_SYMBOLS] = {"has been stripped of the interpreter's symbols",
                             "Link it with --export-dynamic, or leave it unstripped."},
    [OBSTACLE_ODD_LAYOUT] = {"has other structures than CPython's release",
                             "Use an unmodified build, or look for a newer pyspybpf."},
};
_Static_assert(ARRAY_SIZE(obstacles) == OBSTACLE_TOO_MANY_BUILDS,
               "each obstacle needs a text, except OBSTACLE_TOO_MANY_BUILDS");

const struct layout *python_build_layout(const struct python_build *build)
{
    return &build->offsets.walk;
}

const char *python_build_version(const struct python_build *build)
{
    return build->version;
}

const char *python_build_obstacle(const struct python_build *build)
{
    return build->obstacle == OBSTACLE_NONE ? NULL : build->explanation;
}

void python_build_refuse(struct python_build *build, enum python_obstacle obstacle)
{
    build->obstacle = obstacle;
    memset(&build->offsets, 0, sizeof(build->offsets));
    memset(build->explanation, 0, sizeof(build->explanation));
    snprintf(build->explanation, sizeof(build->explanation), "Python %.16s%s%s. %s",
             build->version_hex ? build->version : "", build->version_hex ? " " : "",
             obstacles[obstacle].reason, obstacles[obstacle].remedy);
}

bool python_build_is_free_threaded(const struct python_build *build)
{
    return build->traits & PYTHON_FREE_THREADED;
}

bool python_build_is_debug(const struct python_build *build)
{
    return build->traits & PYTHON_DEBUG;
}

static unsigned release_level(uint32_t version_hex)
{
    return (version_hex >> 4) & 0xf;
}

static void spell_version(struct python_build *build)
{
    static const char *const levels[16] = {
        [RELEASE_ALPHA] = "a", [RELEASE_BETA] = "b", [RELEASE_CANDIDATE] = "rc"};
    uint32_t hex = build->version_hex;
    const char *level = levels[release_level(hex)];
    char suffix[8] = "";

    if (level)
        snprintf(suffix, sizeof(suffix), "%s%u", level, hex & 0xf);
    if (hex == 0)
        snprintf(build->version, sizeof(build->version), "unknown");
    else
        snprintf(build->version, sizeof(build->version), "%u.%u.%u%s%s", hex >> 24,
                 (hex >> 16) & 0xff, (hex >> 8) & 0xff, suffix,
                 build->traits & PYTHON_FREE_THREADED ? "t" : "");
}

static const struct layout_row *find_row(uint32_t version_hex, unsigned traits)
{
    const struct layout_row *best = NULL;
    unsigned patch = (version_hex >> 8) & 0xff;

    for (const struct layout_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        if (row->version_hex >> 16 == version_hex >> 16 && !(row->traits & ~traits) &&
            !((row->traits ^ traits) & PYTHON_FREE_THREADED) &&
            (!row->patch_limit || patch < row->patch_limit))
            best = row;
    }
    return best;
}

#define OFFSET_COUNT (sizeof(struct python_offsets) / sizeof(uint16_t))

static void override_with_nonzero(struct python_offsets *target,
                                  const struct python_offsets *overrides)
{
    uint16_t offsets[OFFSET_COUNT], changes[OFFSET_COUNT];

    memcpy(offsets, target, sizeof(offsets));
    memcpy(changes, overrides, sizeof(changes));
    for (size_t i = 0; i < OFFSET_COUNT; i++)
        offsets[i] = changes[i] ? changes[i] : offsets[i];
    memcpy(target, offsets, sizeof(offsets));
}

static bool apply_debug_table(const struct layout_row *row, const uint64_t *table,
                              struct python_build *build)
{
    uint16_t offsets[OFFSET_COUNT], words[OFFSET_COUNT];
    const struct object_layout *own = &build->offsets.objects;

    if (!table || memcmp(&table[TABLE_COOKIE], "xdebugpy", 8) != 0 ||
        table[TABLE_VERSION] != build->version_hex)
        return false;
    memcpy(offsets, &build->offsets, sizeof(offsets));
    memcpy(words, &row->table_words, sizeof(words));
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        if (words[i] == 0)
            continue;
        if (table[words[i]] > UINT16_MAX)
            return false;
        offsets[i] = (uint16_t)table[words[i]];
    }
    memcpy(&build->offsets, offsets, sizeof(offsets));
    /* The debug table lacks some fields of these structs, so their sizes must match the row's. */
    return own->object_bytes == row->offsets.objects.object_bytes &&
           own->frame_fixed_bytes == row->offsets.objects.frame_fixed_bytes &&
           own->code_fixed_bytes == row->offsets.objects.code_fixed_bytes;
}

/* A field that is read from a copy of its struct. */
struct span {
    uint16_t offset;
    uint16_t size;
};

/* The bytes that cover the fields, or 0 if one is misaligned or ends beyond `limit`. */
static uint16_t cover(const struct span *spans, size_t count, unsigned limit)
{
    unsigned end = 0;

    for (const struct span *span = spans; span < spans + count; span++) {
        if (span->offset % (span->size < 8 ? span->size : 8) != 0)
            return 0;
        if (end < (unsigned)span->offset + span->size)
            end = span->offset + span->size;
    }
    end = (end + 7) & ~7U;
    return end <= limit ? (uint16_t)end : 0;
}

static bool measure(struct python_offsets *offsets)
{
    const struct object_layout *objects = &offsets->objects;
    struct layout *walk = &offsets->walk;
    const struct span thread[] = {{walk->thread_next, 8},
                                  {walk->thread_interpreter, 8},
                                  {walk->thread_id, 8},
                                  {walk->thread_frame, 8},
                                  {walk->thread_chunk, 16}};
    const struct span frame[] = {{walk->frame_previous, 8},
                                 {walk->frame_code, 8},
                                 {walk->frame_globals, 8},
                                 {walk->frame_function, 8},
                                 {walk->frame_instruction, walk->flags & LAYOUT_DATA_STACK ? 8 : 4},
                                 {walk->frame_owner, 1},
                                 {walk->frame_is_entry, 1},
                                 {walk->frame_tlbc_index, 4},
                                 {offsets->inspection.frame_stack_pointer, 8},
                                 {offsets->inspection.frame_stack_depth, 4}};
    const struct span code[] = {{walk->object_type, 8},
                                {walk->code_name, 8},
                                {walk->code_filename, 8},
                                {walk->code_line_table, 8},
                                {walk->code_first_line, 4},
                                {walk->code_version, 4},
                                {walk->code_argument_count, 4},
                                {walk->code_local_count, 4},
                                {walk->code_tlbc, 8},
                                {offsets->inspection.code_bare_name, 8},
                                {objects->object_size, 8},
                                {objects->code_flags, 4},
                                {objects->code_first_traceable, 4}};
    const struct span header[] = {{walk->object_type, 8},   {walk->bytes_size, 8},
                                  {walk->string_length, 8}, {walk->string_state, 4},
                                  {walk->dict_keys, 8},     {walk->keys_size, 1},
                                  {walk->keys_kind, 1},     {objects->keys_count, 8}};

    walk->thread_bytes = cover(thread, ARRAY_SIZE(thread), LAYOUT_MAX_THREAD_BYTES);
    walk->frame_bytes = cover(frame, ARRAY_SIZE(frame), LAYOUT_MAX_FRAME_BYTES);
    walk->code_bytes = cover(code, ARRAY_SIZE(code), LAYOUT_MAX_CODE_BYTES);
    return walk->thread_bytes && walk->frame_bytes && walk->code_bytes &&
           cover(header, ARRAY_SIZE(header), LAYOUT_MAX_HEADER_BYTES) &&
           walk->bytes_data <= LAYOUT_MAX_HEADER_BYTES &&
           walk->string_ascii_data <= LAYOUT_MAX_HEADER_BYTES &&
           walk->string_data <= LAYOUT_MAX_HEADER_BYTES &&
           walk->keys_indices <= LAYOUT_MAX_HEADER_BYTES;
}

static enum python_obstacle lay_out(struct python_build *build, const uint64_t *debug_table)
{
    const struct layout_row *row = find_row(build->version_hex, build->traits);
    unsigned level = release_level(build->version_hex);

    if (!row)
        return build->version_hex ? OBSTACLE_UNKNOWN_VERSION : OBSTACLE_NO_VERSION;
    if (level == RELEASE_ALPHA || level == RELEASE_BETA)
        return OBSTACLE_PRERELEASE;
    build->offsets = row->offsets;
    if (build->traits & PYTHON_ARM64_GLIBC)
        override_with_nonzero(&build->offsets, &row->arm64_glibc);
    if (row->table_words.objects.runtime_interpreters &&
        !apply_debug_table(row, debug_table, build))
        return OBSTACLE_ODD_LAYOUT;
    return measure(&build->offsets) ? OBSTACLE_NONE : OBSTACLE_ODD_LAYOUT;
}

void python_build_describe(uint32_t version_hex, unsigned traits, const uint64_t *debug_table,
                           struct python_build *out)
{
    enum python_obstacle obstacle;

    memset(out, 0, sizeof(*out));
    if (debug_table && debug_table[TABLE_FREE_THREADED] == 1)
        traits |= PYTHON_FREE_THREADED;
    out->version_hex = version_hex;
    out->traits = (uint16_t)traits;
    spell_version(out);
    obstacle = lay_out(out, debug_table);
    if (obstacle != OBSTACLE_NONE)
        python_build_refuse(out, obstacle);
}
