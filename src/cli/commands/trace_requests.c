/* `trace --request-header`: reads the secret, and saves each request's profile under a number. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "capture/trace/requests.h"
#include "cli/commands/trace_requests.h"
#include "cli/output/selection.h"
#include "cli/session/recording.h"
#include "profile/reader.h"

/* So that whoever has the secret cannot fill the disk. */
#define MAX_REQUESTS 1000
#define MAX_SECRET_FILE_BYTES 4096

struct tracing {
    struct recording recording;
    struct options options; /* the recording's, with the secret */
    struct requests *requests;
    unsigned count, number;
    bool failed;
};

static void tracing_release(struct tracing *tracing)
{
    requests_free(tracing->requests);
    recording_release(&tracing->recording);
}

static int read_secret(const char *path, struct request_key *key, struct error *error)
{
    auto_buffer struct buffer file = {0};
    int result = file_read_secret(path, MAX_SECRET_FILE_BYTES, &file);
    const char *start = buffer_string(&file), *end = start + file.size;

    if (result < 0 && result != -EFBIG && result != -EBADMSG)
        return error_set(error, result,
                         "cannot read the secret in '%.200s': %s. Check --secret-file.", path,
                         strerror(-result));
    while (start < end && key->secret_bytes < sizeof(key->secret) && *start >= ' ' && *start <= '~')
        key->secret[key->secret_bytes++] = (uint8_t)*start++;
    if (key->secret_bytes == 0 || start < end)
        return error_set(error, -EINVAL,
                         "'%.200s' must hold one line of 1 to %zu ASCII characters. Make one with "
                         "`openssl rand -hex 16`.",
                         path, sizeof(key->secret));
    return 0;
}

/* req.pb.gz becomes req-3.pb.gz. What is written in place, like stdout, keeps its name. */
static bool name_outputs(const struct tracing *tracing, struct options *numbered,
                         struct buffer *names)
{
    bool all_new = true;

    for (size_t i = 0; i < numbered->output_count; i++) {
        const char *path = tracing->options.outputs[i].path;
        const struct format *format = format_by_ending(path);
        size_t stem = strlen(path);

        if (!tracing->recording.outputs.destinations[i].name)
            continue;
        for (size_t k = 0; format && k < ARRAY_SIZE(format->endings) && format->endings[k]; k++) {
            size_t size = strlen(format->endings[k]);

            if (strlen(path) >= size &&
                strcasecmp(path + strlen(path) - size, format->endings[k]) == 0)
                stem = strlen(path) - size;
        }
        buffer_truncate(&names[i], 0);
        buffer_printf(&names[i], "%.*s-%u%s", (int)stem, path, tracing->number, path + stem);
        numbered->outputs[i].path = buffer_string(&names[i]);
        all_new &= faccessat(AT_FDCWD, numbered->outputs[i].path, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
    }
    return all_new;
}

static void save_request(void *context, const struct profile *profile)
{
    struct tracing *tracing = context;
    struct options numbered = tracing->options;
    struct buffer names[OPTIONS_MAX_OUTPUTS] = {0};
    struct outputs outputs = {0};
    struct error error;

    if (tracing->count == MAX_REQUESTS || selection_skips_request(&tracing->options, profile))
        return;
    numbered.stats_path = NULL;
    do
        tracing->number++;
    while (!name_outputs(tracing, &numbered, names));
    log_info("traced %s", profile_get_string(profile, profile_get_header(profile)->title));
    if (outputs_open(&outputs, &numbered, &tracing->recording.outputs.owner, &error) < 0) {
        log_error("%s", error.text);
        tracing->failed = true;
    } else {
        tracing->failed |= !outputs_save_profile(&outputs, profile);
    }
    outputs_release(&outputs);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        buffer_release(&names[i]);
    if (++tracing->count == MAX_REQUESTS)
        log_warning("stopping after %d requests, which is the limit.", MAX_REQUESTS);
}

static int open_requests(struct recording *recording, struct error *error)
{
    struct tracing *tracing = (struct tracing *)recording;

    return requests_open(recording->capture, recording->loop, save_request, tracing,
                         &tracing->requests, error);
}

static bool has_enough(const struct recording *recording)
{
    return ((const struct tracing *)recording)->count == MAX_REQUESTS;
}

int trace_requests_run(const struct options *options)
{
    auto_with(tracing_release) struct tracing tracing = {RECORDING_OF(&tracing.options),
                                                         .options = *options};
    struct recording *recording = &tracing.recording;
    struct error error;

    if (read_secret(options->trace.secret_path, &tracing.options.capture.request_key, &error) < 0)
        return command_fail(&error, EXIT_FAILURE);

    int status = recording_open(recording);

    recording->prepare = open_requests;
    recording->is_done = has_enough;
    if (status == EXIT_SUCCESS)
        status = recording_start(recording, true);
    if (status != EXIT_SUCCESS)
        return status;

    bool succeeded = recording_wait(recording, false);

    capture_stop(recording->capture);
    requests_finish(tracing.requests);
    requests_free(take_ptr(tracing.requests));
    succeeded &= recording_conclude(recording);
    return recording_finish(recording, succeeded && !tracing.failed);
}
