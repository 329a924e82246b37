/* Reads the source files of findings through the text cache, and steps the loop while it waits. */
#include "cli/explain/sources.h"

#include <string.h>

#include "base/clock.h"

/* So that a host full of hung mounts costs seconds, not minutes. */
#define MAX_ANNOTATING_NS (4 * NS_PER_SECOND)

void sources_release(struct sources *sources)
{
    text_cache_free(take_ptr(sources->cache));
}

static void ignore(void *context)
{
    (void)context;
}

struct top_text sources_read(struct sources *sources, const char *path, pid_t pid,
                             const char *service)
{
    pid_t pids[TOP_MAX_SOURCE_PIDS] = {pid};
    size_t count = pid > 0;
    struct top_text text;

    for (size_t i = 0; i < sources->scan->count && count + 1 < ARRAY_SIZE(pids); i++) {
        const struct scanned_process *process = &sources->scan->processes[i];

        if (process->pid != pid && strcmp(process->info.service ?: "", service) == 0)
            pids[count++] = process->pid;
    }
    pids[count] = sources->shares_our_root ? getpid() : 0;
    if (!sources->cache && text_cache_new(sources->loop, ignore, NULL, &sources->cache) < 0)
        return (struct top_text){0};
    do
        text = text_cache_source(sources->cache, path, pids);
    while (text.is_pending && loop_step(sources->loop, LOOP_FOREVER) == 0);
    return text.remark ? (struct top_text){0} : text;
}

void sources_annotate(struct sources *sources, struct findings *findings)
{
    uint64_t deadline_ns = clock_now_ns() + MAX_ANNOTATING_NS;

    for (size_t i = 0; i < findings->count && clock_now_ns() < deadline_ns; i++) {
        struct finding *finding = &findings->items[i];
        struct top_text text =
            finding_has_place(finding)
                ? sources_read(sources, finding->place.path, finding->pid, finding->service)
                : (struct top_text){0};

        findings_set_source(findings, finding, text.lines, text.count);
    }
}
