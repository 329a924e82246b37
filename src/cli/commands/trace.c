/* The `trace` command: checks its options, and counts the calls of one function. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "capture/trace/calls.h"
#include "cli/commands/trace_requests.h"
#include "cli/session/recording.h"

static int check_call(struct options *options, struct error *error)
{
    const struct output_request *outputs = options->outputs;

    if (options->trace.secret_path || options_given(options, "rate"))
        return error_set(error, -EINVAL,
                         "--secret-file and --rate belong to --request-header. Leave them out.");
    modes_add(&options->capture.modes, mode_named("calls"));
    options->capture.rate_hz = 0; /* calls are counted, not sampled */

    int result = record_check(options, error);

    for (size_t i = 0; result == 0 && options->capture.arguments && i < options->output_count;
         i++) {
        if (strcmp(outputs[i].path, "-") == 0 && outputs[i].format != format_by_name("text"))
            return error_set(
                error, -EINVAL,
                "--args prints to standard output, and would spoil %s there. Give -o FILE.",
                outputs[i].format->name);
    }
    return result;
}

static int check_request(struct options *options, struct error *error)
{
    struct request_key *key = &options->capture.request_key;
    const char *name = options->trace.header;

    if (options->capture.arguments || options_given(options, "max-overhead"))
        return error_set(error, -EINVAL,
                         "--args and --max-overhead belong to --call. Leave them out.");
    if (!options->trace.secret_path)
        return error_set(error, -EINVAL,
                         "without a secret, anyone could start a trace. Give --secret-file FILE.");
    for (; *name && key->name_bytes < sizeof(key->name) &&
           (isalnum((unsigned char)*name) || strchr("-_.", *name));
         name++)
        key->name[key->name_bytes++] = (uint8_t)tolower((unsigned char)*name);
    if (*name)
        return error_set(error, -EINVAL,
                         "--request-header takes a name such as X-Profile, without a colon or a "
                         "value, of at most %zu characters.",
                         sizeof(key->name));
    modes_add(&options->capture.modes, mode_named("wall"));
    options->capture.timeline = true;
    options->group_by_given = true; /* there is only one thread */
    return record_check(options, error);
}

int trace_check(struct options *options, struct error *error)
{
    if (!options->trace.call == !options->trace.header)
        return error_set(
            error, -EINVAL,
            "give either --call NAME, or --request-header NAME with --secret-file FILE.");

    int result = (options->trace.call ? check_call : check_request)(options, error);

    /* Forks inherit a watchpoint in any case, and a server's requests go to its workers. */
    options->capture.targets.subprocesses = true;
    options->capture.events = 0; /* record_check() asks for some, but a trace shows none */
    return result;
}

struct counting {
    struct recording recording;
    struct calls *calls;
    uint64_t printed;
};

static void counting_release(struct counting *counting)
{
    calls_free(counting->calls);
    recording_release(&counting->recording);
}

static void print_call(void *context, const char *line)
{
    struct counting *counting = context;

    counting->printed++;
    /* A reader such as head(1) has seen all that it wants. */
    if (puts(line) < 0 || fflush(stdout) != 0)
        counting->recording.interrupted = true;
}

static int open_calls(struct recording *recording, struct error *error)
{
    struct counting *counting = (struct counting *)recording;
    const struct options *options = recording->options;
    const struct calls_config config = {options->trace.call,
                                        options->capture.max_overhead_percent / 100,
                                        options->program != NULL, print_call, counting};

    return calls_open(&config, recording->capture, recording->loop, &counting->calls, error);
}

static bool has_detached(const struct recording *recording)
{
    return calls_state(((const struct counting *)recording)->calls) != CALLS_COUNTING;
}

static int trace_calls_run(const struct options *options)
{
    auto_with(counting_release) struct counting counting = {.recording = RECORDING_OF(options)};
    struct recording *recording = &counting.recording;
    int status = recording_open(recording);

    recording->prepare = open_calls;
    recording->is_done = has_detached;
    if (status == EXIT_SUCCESS)
        status = recording_start(recording, true);
    if (status != EXIT_SUCCESS)
        return status;

    bool succeeded = recording_wait(recording, !options->capture.arguments);

    calls_stop(counting.calls);
    capture_stop(recording->capture);
    recording->stats.detached = calls_state(counting.calls) != CALLS_COUNTING;
    recording->stats.inexact = calls_state(counting.calls) == CALLS_FAILED;
    succeeded &= !recording->stats.inexact;
    if (calls_function(counting.calls))
        profile_set_title(capture_profile(recording->capture), calls_function(counting.calls));
    else
        log_warning("no process loaded a function '%.200s' for long enough to be found.",
                    options->trace.call);
    calls_free(take_ptr(counting.calls));
    succeeded &= outputs_save_profile(&recording->outputs, capture_profile(recording->capture));
    succeeded &= recording_conclude(recording);
    if (options->capture.arguments && counting.printed < recording->stats.capture.modes[0].samples)
        log_info("%" PRIu64 " of them were printed; the limit is %d a second.", counting.printed,
                 ARGUMENTS_PER_SECOND);
    return recording_finish(recording, succeeded);
}

int trace_run(const struct options *options)
{
    return (options->trace.call ? trace_calls_run : trace_requests_run)(options);
}
