/* The table of commands. */
#include "cli/args/commands.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/args/options.h"

static const struct example record_examples[] = {
    {"sudo pyspybpf --all -d 10", "what every Python process on the host does for 10 s"},
    {"sudo pyspybpf record -p 4211 -s -o web.pb.gz", "a server and its workers, until Ctrl-C"},
    {"sudo pyspybpf record -o job.folded -- python job.py", "a job from its start to its end"},
    {"sudo pyspybpf record --service shop -d 1m -t", "one service for a minute, by thread"},
    {"sudo pyspybpf record -p 4211 --native --kernel", "with C extensions and the kernel"},
    {"sudo pyspybpf record -p 4211 --mode memory -d 5m", "which lines touch new memory"},
    {0},
};

static const struct example explain_examples[] = {
    {"sudo pyspybpf explain --all", "what is wrong on this host, after watching it for 10 s"},
    {"sudo pyspybpf explain --service shop -d 1m --json", "one service for a minute, for a script"},
    {"pyspybpf explain /var/lib/pyspybpf --since 03:10 --until 03:15",
     "what was wrong then, from an agent's history"},
    {0},
};

static const struct example top_examples[] = {
    {"sudo pyspybpf --all", "every Python process on the host; press ? for the keys"},
    {"sudo pyspybpf top -p 4211 -s", "a server and its workers"},
    {0},
};

static const struct example dump_examples[] = {
    {"sudo pyspybpf dump --all --group", "what is stuck, and where"},
    {"sudo pyspybpf dump --all --hide-idle --my-code", "only the threads at work, in your code"},
    {"sudo pyspybpf dump -p 4211 --locals", "one process, with its variables"},
    {"sudo pyspybpf dump --service shop --tasks --group", "where its asyncio tasks wait"},
    {0},
};

static const struct example ps_examples[] = {
    {"sudo pyspybpf ps", "every Python process on the host"},
    {"sudo pyspybpf ps --namespace shop --json", "what `record --namespace shop` would choose"},
    {0},
};

static const struct example doctor_examples[] = {
    {"sudo pyspybpf doctor", "check the host; the status is 1 if something stands in the way"},
    {0},
};

static const struct example report_examples[] = {
    {"pyspybpf report web.pb.gz -o web.html", "a saved profile as a flame graph"},
    {"pyspybpf report *.pb.gz --where service=shop", "one service, from many profiles"},
    {"pyspybpf report web.pb.gz --since 03:10 --until 03:15", "five minutes of a timeline"},
    {"pyspybpf report /var/lib/pyspybpf --since 10m", "the last ten minutes of an agent's history"},
    {"pyspybpf report http://a:9470 http://b:9470 --since 10m", "the same of two hosts, by node"},
    {0},
};

static const struct example diff_examples[] = {
    {"pyspybpf diff before.pb.gz after.pb.gz", "which functions got slower or faster"},
    {"pyspybpf diff before.pb.gz after.pb.gz -o change.html", "the same as a flame graph"},
    {"pyspybpf diff before.pb.gz after.pb.gz -o delta.pb.gz", "the exact delta, for other tools"},
    {"pyspybpf diff main.pb.gz branch.pb.gz --fail-over 10", "a gate for CI"},
    {0},
};

static const struct example agent_examples[] = {
    {"sudo pyspybpf agent --data-dir /var/lib/pyspybpf", "keep 24 hours for `report` and `diff`"},
    {"sudo pyspybpf agent --data-dir /var/lib/pyspybpf --listen 127.0.0.1:9470",
     "the same, with a flame graph page, pprof and metrics"},
    {"sudo PYSPYBPF_PYROSCOPE=http://pyroscope:4040 pyspybpf agent",
     "push to Pyroscope; each option has such a variable, which hides secrets"},
    {0},
};

static const struct example trace_examples[] = {
    {"sudo pyspybpf trace -p 4211 --call Cart.total -d 1m", "who calls it, and exactly how often"},
    {"sudo pyspybpf trace --service shop --call charge --args", "each call, with its arguments"},
    {"sudo pyspybpf trace -p 4211 --request-header X-Profile --secret-file key -o req.html",
     "a flame graph for each request with that header and secret"},
    {0},
};

static const struct example events_examples[] = {
    {"sudo pyspybpf events --all", "deaths and blocked event loops, as they happen"},
    {"sudo pyspybpf events --service api --kind stall", "only what blocks one service's loops"},
    {"pyspybpf events /var/lib/pyspybpf --since 1h", "the last hour of an agent's history"},
    {"pyspybpf events http://web-3:9470 --since 1h", "the same, from an agent on another host"},
    {0},
};

static const struct example heap_examples[] = {
    {"sudo pyspybpf heap -p 4211 -d 1m", "what grows, and who holds it"},
    {"sudo pyspybpf heap --service shop -o heap.html",
     "all that its workers hold, as a flame graph"},
    {"sudo pyspybpf heap -p 4211 -o monday.pb.gz", "a census to give to `diff` later"},
    {0},
};

#define SAMPLING_AT(hz)                                                                            \
    .capture = {.rate_hz = (hz),                                                                   \
                .max_depth = CAPTURE_MAX_DEPTH,                                                    \
                .max_overhead_percent = 5,                                                         \
                .stall_ns = 100 * NS_PER_MS}

/* `top` shares these, since a command line without a command is parsed as `record`. */
static const struct options record_defaults = {SAMPLING_AT(99)};
static const struct options trace_defaults = {SAMPLING_AT(999)};
static const struct options events_defaults = {SAMPLING_AT(19), .capture.events = EVERY_EVENT};
static const struct options explain_defaults = {SAMPLING_AT(99), .capture.events = EVERY_EVENT,
                                                .duration_ns = 10 * NS_PER_SECOND,
                                                .max_heap_bytes = 512 << 20};
static const struct options heap_defaults = {.max_heap_bytes = UINT64_C(4) << 30};
static const struct options agent_defaults = {
    SAMPLING_AT(19),
    .capture.events = EVENT_BIT(DEATH),
    .agent.interval_ns = 15 * NS_PER_SECOND,
    .agent.retain_ns = 86400 * NS_PER_SECOND,
    .agent.retain_bytes = 512 << 20,
};

static const struct command commands[] = {
    {
        .name = "record",
        .bit = COMMAND_RECORD,
        .arguments = "[OPTION...] TARGET",
        .summary = "sample until -d, a signal or the targets' end, and write the profile",
        .examples = record_examples,
        .defaults = &record_defaults,
        .takes_program = true,
        .may_be_shortened = true,
        .check = record_check,
        .run = record_run,
    },
    {
        .name = "top",
        .bit = COMMAND_TOP,
        .arguments = "[OPTION...] TARGET",
        .summary = "show the hottest services, functions and lines, live",
        .examples = top_examples,
        .defaults = &record_defaults,
        .takes_program = true,
        .may_be_shortened = true,
        .check = top_check_options,
        .run = top_run,
    },
    {
        .name = "explain",
        .bit = COMMAND_EXPLAIN,
        .arguments = "[OPTION...] TARGET | INPUT...",
        .summary = "say what is wrong, in sentences, now or in a history",
        .examples = explain_examples,
        .defaults = &explain_defaults,
        .takes_inputs = true,
        .takes_several_modes = true,
        .check = explain_check,
        .run = explain_run,
    },
    {
        .name = "dump",
        .bit = COMMAND_DUMP,
        .arguments = "[OPTION...] TARGET",
        .summary = "show every thread's stack now, running or not",
        .examples = dump_examples,
        .may_be_shortened = true,
        .check = dump_check,
        .run = dump_run,
    },
    {
        .name = "ps",
        .bit = COMMAND_PS,
        .arguments = "[OPTION...]",
        .summary = "list each Python process, its build, and whether it can be profiled",
        .examples = ps_examples,
        .check = ps_check,
        .run = ps_run,
    },
    {
        .name = "doctor",
        .bit = COMMAND_DOCTOR,
        .arguments = "[OPTION...]",
        .summary = "check that this host can be profiled, and give the remedy for each obstacle",
        .examples = doctor_examples,
        .run = doctor_run,
    },
    {
        .name = "report",
        .bit = COMMAND_REPORT,
        .arguments = "[OPTION...] INPUT...",
        .summary = "merge, slice, filter and convert saved profiles or a history",
        .examples = report_examples,
        .takes_inputs = true,
        .check = report_check,
        .run = report_run,
    },
    {
        .name = "diff",
        .bit = COMMAND_DIFF,
        .arguments = "[OPTION...] OLD NEW",
        .summary = "show what changed between two saved profiles",
        .examples = diff_examples,
        .takes_inputs = true,
        .check = diff_check,
        .run = diff_run,
    },
    {
        .name = "agent",
        .bit = COMMAND_AGENT,
        .arguments = "[OPTION...] [TARGET]",
        .summary = "profile without end, for a history, an HTTP server or a backend",
        .examples = agent_examples,
        .defaults = &agent_defaults,
        .takes_several_modes = true,
        .targets_all = true,
        .reads_variables = true,
        .check = agent_check_options,
        .run = agent_run,
    },
    {
        .name = "trace",
        .bit = COMMAND_TRACE,
        .arguments = "[OPTION...] TARGET",
        .summary = "count every call of one function, or profile single HTTP requests",
        .examples = trace_examples,
        .defaults = &trace_defaults,
        .check = trace_check,
        .run = trace_run,
    },
    {
        .name = "events",
        .bit = COMMAND_EVENTS,
        .arguments = "[OPTION...] TARGET | HISTORY...",
        .summary = "show deaths and blocked event loops with their stacks, live or from a history",
        .examples = events_examples,
        .defaults = &events_defaults,
        .takes_inputs = true,
        .check = events_check,
        .run = events_run,
    },
    {
        .name = "heap",
        .bit = COMMAND_HEAP,
        .arguments = "[OPTION...] TARGET",
        .summary = "count live objects by who holds them; with -d, show what grows",
        .examples = heap_examples,
        .defaults = &heap_defaults,
        .check = heap_check,
        .run = heap_run,
    },
};

int command_fail(const struct error *error, int status)
{
    log_error("%s", error->text);
    return status;
}

const struct command *command_at(size_t index)
{
    return index < ARRAY_SIZE(commands) ? &commands[index] : NULL;
}

const struct command *command_find(const char *name)
{
    const struct command *started = NULL;
    size_t start_count = 0;

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        const char *rest = text_after(commands[i].name, name);

        if (rest && !rest[0])
            return &commands[i];
        if (rest) {
            started = &commands[i];
            start_count++;
        }
    }
    return start_count == 1 && started->may_be_shortened ? started : NULL;
}

const struct command *command_default(void)
{
    return command_find("record");
}
