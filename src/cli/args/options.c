/* The table of options. */
#include "cli/args/options.h"

#include "base/array.h"
#include "cli/args/agent_options.h"
#include "cli/args/store.h"

void options_release(struct options *options)
{
    free(options->pids.pids);
    buffer_release(&options->variables);
    free(options->inputs.words);
    free(options->program_words.words);
    free(options->apps.words);
    free(options->service_variables.words);
    free(options->query.where.words);
    if (options->remotes) {
        buffer_release(&options->remotes->authorization);
        free(options->remotes->missing.words);
        free(options->remotes);
    }
    if (options->query.has_regex)
        regfree(&options->query.focus_regex);
}

int word_list_add(struct word_list *list, const char *word, struct error *error)
{
    if (array_reserve(list->words, list->capacity, list->count + 1) < 0)
        return error_no_memory(error);
    list->words[list->count++] = word;
    return 0;
}

#define AT(member) offsetof(struct options, member)
#define WHOLE 0 /* the field is all of struct options */

/* Sets of commands, by what they do with targets and profiles. */
#define MEASURING (COMMAND_AGENT | COMMAND_RECORD | COMMAND_TOP) /* in the user's --mode */
#define SAMPLING (MEASURING | COMMAND_TRACE) /* make a profile of running processes */
#define WATCHING (SAMPLING | COMMAND_EVENTS) /* run the sampler, by default without end */
#define TARGETING (WATCHING | COMMAND_DUMP)  /* read stacks, with optional frames and labels */
#define CHOOSING (TARGETING | COMMAND_HEAP | COMMAND_EXPLAIN)  /* take --all and -p */
#define SELECTING (CHOOSING | COMMAND_PS)                      /* take selectors */
#define READING (COMMAND_REPORT | COMMAND_DIFF)                /* read only saved profiles */
#define RECALLING (READING | COMMAND_EVENTS | COMMAND_EXPLAIN) /* can read a history */
#define WRITING (COMMAND_RECORD | COMMAND_TRACE | READING)     /* write samples to -o */
#define VIEWING (WRITING | COMMAND_TOP)                        /* show samples */

static const struct option_row target_rows[] = {
    {"all", 0, NULL, CHOOSING, store_true, AT(capture.targets.all),
     "every Python process, also those that start later"},
    {"pid", 'p', "PID", CHOOSING, store_pids, AT(pids),
     "this process; repeat it, or give a comma list"},
    {"subprocesses", 's', NULL, CHOOSING, store_true, AT(capture.targets.subprocesses),
     "with -p, also its descendants, present and future"},
    {"cgroup", 0, "PATH", SELECTING, store_text, AT(capture.targets.select.cgroup),
     "the processes in this cgroup or below it"},
    {"container", 0, "ID", SELECTING | READING, store_text, AT(capture.targets.select.container),
     "those in the container with this name or ID prefix"},
    {"pod", 0, "NAME", SELECTING | READING, store_text, AT(capture.targets.select.pod),
     "those in this Kubernetes pod"},
    {"namespace", 0, "NS", SELECTING | READING, store_text, AT(capture.targets.select.namespace),
     "those in this Kubernetes namespace"},
    {"service", 0, "NAME", SELECTING | READING, store_text, AT(capture.targets.select.service),
     "those of this service"},
    {"match", 0, "REGEX", SELECTING, store_text, AT(capture.targets.select.match),
     "those whose command line matches"},
    {"service-env", 0, "NAME", SELECTING, store_service_variable, WHOLE,
     "take a process's service from this variable of its own, such as OTEL_SERVICE_NAME; "
     "repeatable"},
    /* `--` is the nameless option, which takes all further words. */
    {"", 0, "COMMAND ARG...", WATCHING | COMMAND_EXPLAIN, NULL, WHOLE,
     "run this, and profile it with its descendants"},
    {0},
};

static const struct option_row sampling_rows[] = {
    {"duration", 'd', "T", WATCHING, store_duration, AT(duration_ns),
     "stop after 30, 30s, 500ms, 5m or 2h (default: unlimited)"},
    {"rate", 'r', "HZ", SAMPLING, store_rate, AT(capture.rate_hz),
     "samples a second on each CPU, 1 to 10000 (default: 99; 19 for agent, 999 for a request)"},
    {"mode", 0, "MODE", MEASURING, store_modes, AT(capture.modes),
     "what to measure: cpu (default), wall, await (what suspended tasks wait for), gil (CPU time "
     "with the GIL), gil-blame (what holds it while others wait), io (bytes moved), memory (bytes "
     "newly made resident; for leaks, use heap) or exceptions (those raised, caught or not)"},
    {"max-overhead", 0, "PERCENT", COMMAND_RECORD | COMMAND_AGENT | COMMAND_TRACE, store_percent,
     AT(capture.max_overhead_percent),
     "the share of a core that counting may take (default: 5); above it, --mode exceptions watches "
     "part of the time and scales, and trace --call detaches"},
    {"stall-over", 0, "T", MEASURING | COMMAND_EVENTS | COMMAND_EXPLAIN, store_stall_length,
     AT(capture.stall_ns),
     "report each time that an event loop is blocked for longer than this (default: 100ms)"},
    {"idle", 'i', NULL, MEASURING, store_wall, AT(capture.modes), "the same as --mode wall"},
    {"gil", 'g', NULL, MEASURING, store_gil, AT(capture.modes), "the same as --mode gil"},
    {"native", 'n', NULL, TARGETING, store_true, AT(capture.frames.native),
     "add the frames of C extensions and libraries"},
    {"native-all", 0, NULL, TARGETING, store_native_all, AT(capture.frames),
     "the same, with the interpreter's own functions"},
    {"kernel", 0, NULL, TARGETING & ~COMMAND_EVENTS, store_true, AT(capture.frames.kernel),
     "add the kernel's frames"},
    {"spans", 0, NULL, TARGETING, store_true, AT(capture.labels.spans),
     "add the labels trace_id and span_id, of the current OpenTelemetry span"},
    {"context-var", 0, "NAME", TARGETING, store_context_variable, AT(capture.labels),
     "add the text or number in this ContextVar as a label; repeatable"},
    {"no-endpoints", 0, NULL, MEASURING, store_true, AT(capture.labels.no_endpoints),
     "leave out the label endpoint, which has the route or job"},
    {"max-depth", 0, "N", SAMPLING, store_depth, AT(capture.max_depth),
     "frames kept from the leaf end, 1 to 1024 (default: 1024)"},
    {"timeline", 0, NULL, MEASURING & ~COMMAND_TOP, store_true, AT(capture.timeline),
     "keep each sample's time; speedscope, chrometrace and sentry imply it"},
    {"allow-unsafe-kernel", 0, NULL, WATCHING | COMMAND_DOCTOR | COMMAND_EXPLAIN, store_true,
     AT(capture.allow_unsafe_kernel),
     "sample although this kernel has a bug that can lock the host up"},
    {"nonblocking", 0, NULL, TARGETING & ~COMMAND_EVENTS, store_true, AT(ignored),
     "accepted as in py-spy; targets are never paused"},
    {0},
};

static const struct option_row trace_rows[] = {
    {"call", 0, "NAME", COMMAND_TRACE, store_text, AT(trace.call),
     "count the calls of this function: charge, Cart.total or shop.cart:Cart.total"},
    {"args", 0, NULL, COMMAND_TRACE, store_true, AT(capture.arguments),
     "print up to 20 calls a second with their arguments, which may hold secrets"},
    {"request-header", 0, "NAME", COMMAND_TRACE, store_text, AT(trace.header),
     "profile each plain HTTP/1 request whose header of this name has the secret; each file gets a "
     "number"},
    {"secret-file", 0, "FILE", COMMAND_TRACE, store_text, AT(trace.secret_path),
     "the file with that secret"},
    {0},
};

static const struct option_row heap_rows[] = {
    {"duration", 'd', "T", COMMAND_HEAP, store_duration, AT(duration_ns),
     "count again after 30, 30s, 5m or 2h, and give the change (default: count once)"},
    {"max-heap", 0, "N", COMMAND_HEAP, agent_store_size, AT(max_heap_bytes),
     "refuse a process with more private memory in RAM than this (default: 4GiB)"},
    {0},
};

static const struct option_row explain_rows[] = {
    {"duration", 'd', "T", COMMAND_EXPLAIN, store_duration, AT(duration_ns),
     "watch for 30, 30s or 5m, and at least 1s (default: 10s)"},
    {"max-heap", 0, "N", COMMAND_EXPLAIN, agent_store_size, AT(max_heap_bytes),
     "count objects in at most this much private memory, to find leaks (default: 512MiB)"},
    {0},
};

static const struct option_row query_rows[] = {
    {"since", 0, "T", RECALLING, store_text, AT(query.since),
     "samples from this time: 10m (ago), 03:10 (local) or RFC 3339"},
    {"until", 0, "T", RECALLING, store_text, AT(query.until), "samples before this time"},
    {"base-since", 0, "T", COMMAND_DIFF, store_text, AT(query.base_since),
     "the start of OLD's range, if it is not NEW's"},
    {"base-until", 0, "T", COMMAND_DIFF, store_text, AT(query.base_until), "and its end"},
    {"where", 0, "KEY=VALUE", RECALLING, store_condition, AT(query.where),
     "samples with this label; repeat it for more keys, or for other values of one"},
    {"endpoint", 0, "ROUTE", VIEWING, store_text, AT(query.endpoint),
     "samples of this route or job, such as /orders/{id}"},
    {"kind", 0, "KIND,...", COMMAND_EVENTS, store_kinds, AT(capture.events),
     "events of these kinds: death, stall (default: all)"},
    {"focus", 0, "REGEX", READING, store_text, AT(query.focus),
     "stacks through a function that matches"},
    {"mode", 0, "MODE", READING, store_text, AT(query.mode),
     "of a history with several modes, this one (default: cpu)"},
    {"token-file", 0, "FILE", RECALLING, store_text, AT(query.token_file),
     "the token of the agents that are given by URL"},
    {"timeout", 0, "T", RECALLING, store_timeout, AT(query.timeout_ns),
     "leave out an agent that takes longer than this to answer (default: 30s)"},
    {"sample-type", 0, "TYPE", READING, store_text, AT(query.sample_type),
     "only this value of each sample, such as cpu or inuse_space"},
    {0},
};

static const struct option_row output_rows[] = {
    {"output", 'o', "FILE", WRITING | COMMAND_HEAP, store_output, WHOLE,
     "write the profile here; repeatable; - is standard output (default: the text summary on "
     "standard output)"},
    {"format", 'f', "FORMAT", WRITING | COMMAND_HEAP, store_format, AT(format),
     "the format of the one output (default: by its ending)"},
    {"group-by", 0, "KEY,...", VIEWING | COMMAND_HEAP, store_groups, WHOLE,
     "root frames: service, node, pod, container, process, thread, endpoint, or none (default: "
     "none for one plain -p, as saved for a saved profile, else service)"},
    {"threads", 't', NULL, VIEWING, store_true, AT(threads), "also group by thread"},
    {"function", 'F', NULL, VIEWING, store_true, AT(function_lines),
     "give each function's first line, not the current one"},
    {"nolineno", 0, NULL, VIEWING, store_true, AT(no_lines), "give no line numbers"},
    {"full-filenames", 0, NULL, COMMAND_HEAP | VIEWING | COMMAND_DUMP, store_true,
     AT(view.full_paths), "give absolute paths, not those from the top package down"},
    {"hide-idle", 0, NULL, VIEWING | COMMAND_DUMP, store_hide_idle, AT(view),
     "leave out pools and event loops while they wait for work"},
    {"my-code", 0, NULL, COMMAND_HEAP | VIEWING | COMMAND_DUMP, store_true, AT(view.my_code),
     "keep the application's frames, and fold each run of others into a marker such as [django]"},
    {"app", 0, "NAME", COMMAND_HEAP | VIEWING | COMMAND_DUMP | COMMAND_AGENT | COMMAND_EXPLAIN,
     store_word, AT(apps),
     "a package or path that is the application's, though it is installed; repeatable"},
    {"scale", 0, "SCALE", COMMAND_DIFF, store_scale, AT(query.scale),
     "compare each side's total, rate or share (default: total for two whole commands, else rate "
     "if both lengths are known)"},
    {"fail-over", 0, "PERCENT", COMMAND_DIFF, store_growth, AT(query.fail_over_percent),
     "exit with 3 if the whole, or a function of note, grew by more than this beyond doubt"},
    {"stats", 0, "FILE", SAMPLING, store_text, AT(stats_path),
     "write samples, losses and our own cost as JSON"},
    {"capture", 0, NULL, COMMAND_RECORD, store_true, AT(captures_output),
     "hide the output of the command, unless it fails"},
    {"hideprogress", 0, NULL, COMMAND_RECORD, store_true, AT(hides_progress),
     "show no progress line"},
    {"delay", 0, "T", COMMAND_TOP, store_interval, AT(delay_ns),
     "update the view this often, 100ms to 1h (default: 1s, or slower if that is costly)"},
    {"locals", 'l', NULL, COMMAND_DUMP, store_repeats, AT(locals),
     "show arguments and local variables, which may hold secrets; repeat it to see more of each"},
    {"tasks", 0, NULL, COMMAND_DUMP, store_true, AT(tasks),
     "also show the tasks of asyncio and trio, and suspended greenlets"},
    {"group", 0, NULL, COMMAND_DUMP, store_true, AT(group),
     "fold equal stacks across threads and processes"},
    {"json", 'j', NULL, RECALLING | COMMAND_DUMP | COMMAND_PS | COMMAND_DOCTOR, store_true,
     AT(json), "print JSON, not text"},
    {0},
};

static const struct option_row agent_rows[] = {
    {"interval", 0, "T", COMMAND_AGENT, store_interval, AT(agent.interval_ns),
     "close a window this often, 100ms to 1h (default: 15s)"},
    {"label", 0, "KEY=VALUE", COMMAND_AGENT, agent_store_label, AT(agent.labels),
     "put this label on every sample; repeatable"},
    {"events", 0, "KIND,...", COMMAND_AGENT, store_kinds_or_none, AT(capture.events),
     "record these kinds of event, or none (default: death, and stall with --mode wall or "
     "--stall-over)"},
    {"data-dir", 0, "DIR", COMMAND_AGENT, store_text, AT(agent.data_dir),
     "keep a history of windows here"},
    {"retain", 0, "T", COMMAND_AGENT, agent_store_retain, AT(agent.retain_ns),
     "keep this much recorded time, or 'unlimited' (default: 24h)"},
    {"retain-size", 0, "N", COMMAND_AGENT, agent_store_size, AT(agent.retain_bytes),
     "and use at most this much disk (default: 512MiB)"},
    {"data-group", 0, "GROUP", COMMAND_AGENT, store_text, AT(agent.data_group),
     "let this group read the history"},
    {"listen", 0, "ADDR", COMMAND_AGENT, store_text, AT(agent.listen),
     "serve HTTP on 127.0.0.1:PORT, [::1]:PORT or, for every address, :PORT"},
    {"listen-token-file", 0, "FILE", COMMAND_AGENT, store_text, AT(agent.listen_token_file),
     "ask for the token in this file, except on /healthz"},
    {"listen-insecure", 0, NULL, COMMAND_AGENT, store_true, AT(agent.listen_insecure),
     "serve beyond loopback without a token"},
    {"pyroscope", 0, "URL", COMMAND_AGENT, store_text, AT(agent.backends[BACKEND_PYROSCOPE].url),
     "push to Grafana Pyroscope"},
    {"pyroscope-header", 0, "'K: V'", COMMAND_AGENT, agent_store_item,
     AT(agent.backends[BACKEND_PYROSCOPE].headers), "with this header; repeatable"},
    {"otlp", 0, "URL", COMMAND_AGENT, store_text, AT(agent.backends[BACKEND_OTLP].url),
     "push by OTLP/HTTP"},
    {"otlp-header", 0, "'K: V'", COMMAND_AGENT, agent_store_item,
     AT(agent.backends[BACKEND_OTLP].headers), "with this header; repeatable"},
    {"sentry-dsn", 0, "DSN", COMMAND_AGENT, store_text, AT(agent.backends[BACKEND_SENTRY].url),
     "push to Sentry"},
    {"ca-file", 0, "FILE", COMMAND_AGENT, store_text, AT(agent.ca_file),
     "verify the receivers of pushes with these certificates"},
    {0},
};

static const struct option_row general_rows[] = {
    {"quiet", 'q', NULL, COMMAND_ANY, store_true, AT(quiet), "print no message but errors"},
    {"verbose", 'v', NULL, COMMAND_ANY, store_true, AT(verbose), "print diagnostics too"},
    {"help", 'h', NULL, COMMAND_ANY, store_true, AT(help), "show this help"},
    {"version", 'V', NULL, COMMAND_ANY, store_true, AT(version), "show the version"},
    {0},
};

const struct option_section option_sections[] = {
    {"Targets", target_rows, .is_live = true},
    {"Tracing", trace_rows, .is_live = true},
    {"Sampling", sampling_rows, .is_live = true},
    {"Heap", heap_rows, .is_live = true},
    {"Explaining", explain_rows, .is_live = true},
    {"Choosing samples", query_rows, .is_live = false},
    {"Agent", agent_rows, .is_live = true},
    {"Output", output_rows, .is_live = false},
    {"General", general_rows, .is_live = false},
    {0},
};
