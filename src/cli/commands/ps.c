/* The `ps` command: each Python process, and whether it can be profiled. */
#include "base/text.h"
#include "cli/args/options.h"
#include "cli/output/json_printer.h"
#include "cli/output/print.h"
#include "cli/session/scan_runner.h"
#include "ui/terminal.h"

#define MAX_COLUMN_WIDTH 40 /* a longer cell pushes only its own row aside */
#define MIN_COMMAND_WIDTH 20
#define MAX_REASON_BYTES 512

enum column {
    PID,
    PYTHON,
    BUILD,
    THREADS,
    SERVICE,
    CONTAINER,
    STATUS,
    ENDPOINTS,
    COMMAND,
    COLUMN_COUNT
};

static const char *const titles[COLUMN_COUNT] = {
    "PID", "PYTHON", "BUILD", "THREADS", "SERVICE", "CONTAINER", "STATUS", "ENDPOINTS", "COMMAND",
};

int ps_check(struct options *options, struct error *error)
{
    auto_with(selector_freep) struct selector *selector = NULL;

    return selector_new(&options->capture.targets.select, &selector, error);
}

static const char *build_kind(const struct python_build *build)
{
    if (python_build_is_free_threaded(build))
        return python_build_is_debug(build) ? "free-threaded-debug" : "free-threaded";
    return python_build_is_debug(build) ? "debug" : "standard";
}

static void print_frameworks(struct json_printer *json, const char *key,
                             const struct python_frameworks *frameworks, bool known)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < frameworks->count; i++) {
        if (frameworks->items[i].is_known == known)
            json_print_string(json, NULL, frameworks->items[i].name);
    }
    json_end_array(json);
}

static void print_process(struct json_printer *json, const struct scanned_process *process)
{
    const struct python_build *build = process->runtime.build;
    const struct process_info *info = &process->info;
    const char *obstacle = python_build_obstacle(build);
    const char *stop = obstacle ? strstr(obstacle, ". ") : NULL;
    char reason[MAX_REASON_BYTES];

    if (stop)
        snprintf(reason, sizeof(reason), "%.*s", (int)(stop - obstacle), obstacle);
    json_begin_object(json, NULL);
    json_print_integer(json, "pid", process->pid);
    json_print_string(json, "python", python_build_version(build));
    json_print_string(json, "build", build_kind(build));
    json_print_integer(json, "threads", process->thread_count);
    json_print_string(json, "service", info->service);
    json_print_string(json, "service_env", info->service_env);
    json_print_string(json, "container", info->container);
    json_print_string(json, "container_id", info->container_id);
    json_print_string(json, "pod", info->pod);
    json_print_string(json, "namespace", info->namespace);
    json_print_string(json, "cgroup", info->cgroup);
    json_print_string(json, "command_line", info->command_line);
    json_print_bool(json, "ok", !obstacle);
    json_print_string(json, "reason", stop ? reason : NULL);
    json_print_string(json, "remedy", stop ? stop + 2 : NULL);
    print_frameworks(json, "frameworks", &process->frameworks, true);
    print_frameworks(json, "unknown_frameworks", &process->frameworks, false);
    json_end_object(json);
}

static bool print_as_json(const struct process_scan *scan)
{
    struct json_printer json = {0};

    json_begin_array(&json, NULL);
    for (size_t i = 0; i < scan->count; i++)
        print_process(&json, &scan->processes[i]);
    json_end_array(&json);
    return print_finish();
}

/* A NULL process stands for the row of titles. */
static void append_cell(struct buffer *out, const struct scanned_process *process,
                        enum column column)
{
    if (!process) {
        buffer_puts(out, titles[column]);
        return;
    }
    if (column == PID || column == THREADS) {
        buffer_printf(out, "%d", column == PID ? process->pid : process->thread_count);
        return;
    }
    if (column == ENDPOINTS && process->frameworks.count > 0) {
        for (size_t i = 0; i < process->frameworks.count; i++)
            buffer_printf(out, "%s%s%s", i ? "," : "", process->frameworks.items[i].name,
                          process->frameworks.items[i].is_known ? "" : "(unknown)");
        return;
    }

    const struct python_build *build = process->runtime.build;
    const char *const texts[COLUMN_COUNT] = {
        [PYTHON] = python_build_version(build),
        [BUILD] = build_kind(build),
        [SERVICE] = process->info.service,
        [CONTAINER] = process->info.container,
        [STATUS] = python_build_obstacle(build) ? "unsupported" : "ok",
        [COMMAND] = process->info.command_line,
    };
    const char *text = texts[column] ?: "-";

    text_append_printable(out, text, strlen(text));
}

/* Cuts valid UTF-8 to `max_width` characters, and returns how many are left. */
static size_t fit(struct buffer *text, size_t max_width)
{
    size_t width = 0;

    for (size_t i = 0; i < text->size; i++) {
        if ((text->data[i] & 0xc0) != 0x80 && width++ == max_width) {
            buffer_truncate(text, i);
            return max_width;
        }
    }
    return width;
}

static void measure_row(const struct scanned_process *process, size_t widths[COLUMN_COUNT])
{
    for (enum column column = 0; column < COMMAND; column++) {
        auto_buffer struct buffer cell = {0};
        size_t width;

        append_cell(&cell, process, column);
        width = fit(&cell, MAX_COLUMN_WIDTH);
        if (widths[column] < width)
            widths[column] = width;
    }
}

static void append_row(struct buffer *out, const struct scanned_process *process,
                       const size_t widths[COLUMN_COUNT])
{
    const char *obstacle = process ? python_build_obstacle(process->runtime.build) : NULL;

    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        auto_buffer struct buffer cell = {0};
        size_t width;
        int padding;

        if (column == ENDPOINTS && widths[column] == 0)
            continue;
        append_cell(&cell, process, column);
        width = fit(&cell, column == COMMAND ? widths[COMMAND] : SIZE_MAX);
        padding = column != COMMAND && width < widths[column] ? (int)(widths[column] - width) : 0;
        if (column == PID || column == THREADS)
            buffer_printf(out, "%*s%s", padding, "", buffer_string(&cell));
        else
            buffer_printf(out, "%s%*s", buffer_string(&cell), padding, "");
        buffer_puts(out, column == COMMAND ? "\n" : "  ");
        out->failed |= cell.failed;
    }
    if (obstacle)
        buffer_printf(out, "%*s  %s\n", (int)widths[PID], "", obstacle);
}

/* On a terminal the command gets what is left of the line. */
static size_t command_width(const size_t widths[COLUMN_COUNT])
{
    size_t used = 0, line = terminal_columns(STDOUT_FILENO);

    if (!isatty(STDOUT_FILENO))
        return SIZE_MAX;
    for (enum column column = 0; column < COMMAND; column++)
        used += widths[column] ? widths[column] + 2 : 0;
    return used + MIN_COMMAND_WIDTH < line ? line - used : MIN_COMMAND_WIDTH;
}

static bool print_as_table(const struct process_scan *scan)
{
    auto_buffer struct buffer table = {0};
    size_t widths[COLUMN_COUNT] = {0};
    bool has_frameworks = false;

    measure_row(NULL, widths);
    for (size_t i = 0; i < scan->count; i++) {
        measure_row(&scan->processes[i], widths);
        has_frameworks |= scan->processes[i].frameworks.count > 0;
    }
    if (!has_frameworks)
        widths[ENDPOINTS] = 0;
    widths[COMMAND] = command_width(widths);
    append_row(&table, NULL, widths);
    for (size_t i = 0; i < scan->count; i++)
        append_row(&table, &scan->processes[i], widths);
    return print_text(&table);
}

static int present(const struct options *options, struct process_scan *scan)
{
    bool printed = options->json ? print_as_json(scan) : print_as_table(scan);

    return printed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int ps_run(const struct options *options)
{
    const struct scan_request request = {.targets = &options->capture.targets,
                                         .wants_frameworks = true};

    return scan_run(options, &request, present, false);
}
