/* doctor's self-test. It samples a child of our own, so no process of the user's is touched. */
#include "cli/commands/self_test.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "capture/capture.h"
#include "cli/session/child.h"
#include "profile/reader.h"

#define RATE_HZ 499
#define STEP_NS (50 * NS_PER_MS)
#define TIMEOUT_NS (30 * NS_PER_SECOND) /* an emulated host starts Python slowly */
#define FUNCTION "pyspybpf_trial"

/* The script exits when we die, even behind a launcher. */
static char script[] = "import os, sys\n"
                       "def " FUNCTION "():\n"
                       "    while os.path.exists('/proc/' + sys.argv[1]):\n"
                       "        for _ in range(100000): pass\n" FUNCTION "()\n";

struct self_test {
    struct child child;
    struct loop *loop;
    struct capture *capture;
};

static void self_test_release(struct self_test *test)
{
    capture_free(test->capture);
    loop_free(test->loop);
    child_release(&test->child);
    if (child_is_running(&test->child)) {
        kill(test->child.pid, SIGKILL);
        waitpid(test->child.pid, NULL, 0);
    }
}

static int start_sampling(struct self_test *test, const struct capture_config *config, char **argv,
                          struct error *error)
{
    struct caller caller;
    int result = caller_find(&caller, error);

    if (result == 0)
        result = child_fork(argv, &caller, NULL, &test->child, error);
    if (result == 0 && (result = loop_new(&test->loop)) < 0)
        error_cannot_start(error, result);
    if (result == 0)
        result = capture_open(config, test->loop, &test->capture, error);
    if (result == 0)
        result = capture_follow_child(test->capture, test->child.pid, error);
    return result < 0 ? result : capture_start(test->capture, error);
}

/* The version of Python in which our function was sampled, or NULL. */
static const char *find_function(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile_count(profile).samples; i++) {
        const struct profile_sample *sample = profile_get_sample(profile, i);
        const struct profile_function *leaf;

        if (sample->stack == 0 || profile_sample_is_empty(profile, sample))
            continue;
        leaf = profile_frame_function(profile, profile_get_stack(profile, sample->stack)->frame);
        if (strcmp(profile_get_string(profile, leaf->name), FUNCTION) == 0)
            return profile_label_value(profile, sample->labels, "python");
    }
    return NULL;
}

static void watch_child(struct self_test *test, struct host_finding *out)
{
    uint64_t deadline_ns = clock_now_ns() + TIMEOUT_NS;
    struct capture_stats stats = {0};
    const char *version = NULL;

    while (!version && stats.processes_skipped == 0 && child_is_running(&test->child) &&
           clock_now_ns() < deadline_ns) {
        loop_step(test->loop, clock_now_ns() + STEP_NS);
        capture_drain(test->capture);
        capture_get_stats(test->capture, &stats);
        version = find_function(capture_profile(test->capture));
    }
    if (version) {
        snprintf(out->detail, sizeof(out->detail), "recorded a known function in Python %s",
                 version);
        return;
    }
    out->ok = false;
    out->remedy = limits_remedy(limits_find_shortage(0),
                                "Put a working CPython 3.6 to 3.15 first in PATH, as python3.");
    if (stats.processes_skipped > 0) {
        snprintf(out->detail, sizeof(out->detail), "the python3 in PATH cannot be profiled");
    } else if (test->child.pid == 0) {
        snprintf(out->detail, sizeof(out->detail), "python3 ended early, with status %d",
                 test->child.status);
    } else {
        snprintf(out->detail, sizeof(out->detail),
                 "none of %" PRIu64 " samples of python3 had the function that it ran",
                 stats.modes[0].samples);
        if (stats.processes > 0)
            out->remedy = "Run `pyspybpf doctor -v`, and report what it prints as a bug.";
    }
}

void self_test_run(bool allow_unsafe_kernel, struct host_finding *out)
{
    const struct capture_config config = {
        .rate_hz = RATE_HZ,
        .max_depth = CAPTURE_MAX_DEPTH,
        .allow_unsafe_kernel = allow_unsafe_kernel,
    };
    char own_pid[16];
    char *argv[] = {"python3", "-I", "-S", "-c", script, own_pid, NULL};
    auto_with(self_test_release) struct self_test test = {.child = CHILD_NONE};
    struct error error;
    int result;

    *out = (struct host_finding){.key = "sampling", .ok = true, .remedy = ""};
    snprintf(own_pid, sizeof(own_pid), "%d", getpid());
    result = start_sampling(&test, &config, argv, &error);
    if (result == 0) {
        result = child_start(&test.child, &error);
        /* execvp() gives EACCES if PATH has an unreadable folder. */
        if (result == -ENOENT || result == -EACCES) {
            snprintf(out->detail, sizeof(out->detail),
                     "the sampler loads and starts; PATH has no python3 to try it on");
            return;
        }
    }
    if (result == 0) {
        watch_child(&test, out);
        return;
    }
    out->ok = false;
    out->remedy = limits_remedy(limits_find_shortage(result), NULL);
    /* A shortage's remedy moves from the end of the error to its own place. */
    if (out->remedy && text_ends_with(error.text, out->remedy))
        error.text[strlen(error.text) - strlen(out->remedy) - 1] = '\0';
    else
        out->remedy = "`pyspybpf doctor -v` tells more.";
    snprintf(out->detail, sizeof(out->detail), "%.300s", error.text);
}
