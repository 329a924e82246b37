/* Applies --retain and --retain-size, and warns where they do what was probably not meant. */
#include "history/retention.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define WAIT_MS UINT64_C(600000)
/* The loss of a shorter time is not worth a wait. */
#define MIN_PROTECTED_MS 60000
/* How much a history may grow while its size limit waits. */
#define WAIT_GROWTH_BYTES (16 << 20)
#define MAX_WAIT_FILE_BYTES 128
#define UNLIMITED UINT64_MAX
/* Advice leaves room for a busier day. */
#define SIZE_MARGIN 1.25

struct amount {
    char text[40];
};

struct unit {
    const char *name;
    double size;
};

/* `units` go from the largest to the one of size 1. */
static struct amount describe(double value, const struct unit *units)
{
    struct amount amount;

    while (units->size > 1 && value < units->size)
        units++;
    value /= units->size;
    snprintf(amount.text, sizeof(amount.text), value < 100 ? "%.3g %s" : "%.0f %s", value,
             units->name);
    return amount;
}

static struct amount describe_ms(uint64_t ms)
{
    static const struct unit units[] = {{"h", 3600e3}, {"min", 60e3}, {"s", 1e3}, {"ms", 1}};

    return describe((double)ms, units);
}

static struct amount describe_bytes(double bytes)
{
    static const struct unit units[] = {
        {"GiB", 0x1p30}, {"MiB", 0x1p20}, {"KiB", 0x1p10}, {"bytes", 1}};

    return describe(bytes, units);
}

/* A window's age is the time recorded after it, so no step of the clock can empty a history. */
enum retention_cause retention_judge(struct retention_limits limits, struct retention_usage usage,
                                     uint64_t oldest_ms)
{
    if (usage.recorded_ms - oldest_ms >= limits.time_ns / NS_PER_MS)
        return RETENTION_BY_TIME;
    return usage.bytes > limits.bytes ? RETENTION_BY_SIZE : RETENTION_KEEP;
}

/* The recorded time that `limits` would remove, or 0 unless that is most of the history. */
static uint64_t drastic_loss_ms(struct retention_limits limits,
                                const struct folder_listing *listing, struct retention_usage usage)
{
    struct retention_usage left = usage;
    uint64_t lost_ms;

    for (size_t i = 0; i < listing->count;) {
        const struct folder_entry *oldest = &listing->entries[i];

        if (oldest->sequence == listing->entries[listing->count - 1].sequence ||
            retention_judge(limits, left, oldest->duration_ms) == RETENTION_KEEP)
            break;
        left.recorded_ms -= oldest->duration_ms;
        while (listing->entries[i].sequence == oldest->sequence)
            left.bytes -= listing->entries[i++].bytes;
    }
    lost_ms = usage.recorded_ms - left.recorded_ms;
    return lost_ms > left.recorded_ms && lost_ms >= MIN_PROTECTED_MS ? lost_ms : 0;
}

static void describe_limits(const struct retention *retention, struct buffer *out)
{
    buffer_printf(out, "%" PRIu64 " %" PRIu64 " ", retention->wanted.time_ns,
                  retention->wanted.bytes);
}

void retention_describe_wait(const struct retention *retention, struct buffer *out)
{
    describe_limits(retention, out);
    buffer_printf(out, "%" PRIu64 "\n", retention->wait_ms);
}

/* What is left of an earlier agent's wait for the same limits, or else a whole wait. */
static uint64_t remaining_wait_ms(const struct retention *retention, int dir_fd)
{
    auto_buffer struct buffer saved = {0}, limits = {0};
    const char *rest;
    uint64_t wait_ms;

    describe_limits(retention, &limits);
    if (limits.failed ||
        folder_read_file(dir_fd, FOLDER_WAIT_FILE, MAX_WAIT_FILE_BYTES, &saved) < 0)
        return WAIT_MS;
    rest = text_after(buffer_string(&saved), buffer_string(&limits));
    wait_ms = rest ? strtoull(rest, NULL, 10) : 0;
    return wait_ms > 0 && wait_ms < WAIT_MS ? wait_ms : WAIT_MS;
}

static void warn_of_wait(const struct retention *retention, const char *option, struct amount limit,
                         uint64_t lost_ms, uint64_t recorded_ms, const char *example)
{
    log_warning("%s is %s, which would remove %s of the history's %s. That waits for %s. If it is "
                "not meant, restart with a higher limit and its unit, as in %s %s.",
                option, limit.text, describe_ms(lost_ms).text, describe_ms(recorded_ms).text,
                describe_ms(retention->wait_ms).text, option, example);
}

void retention_start(struct retention *retention, struct retention_limits wanted, int dir_fd,
                     const struct folder_listing *listing, struct retention_usage usage)
{
    uint64_t by_time_ms =
        drastic_loss_ms((struct retention_limits){wanted.time_ns, UNLIMITED}, listing, usage);
    uint64_t by_size_ms =
        drastic_loss_ms((struct retention_limits){UNLIMITED, wanted.bytes}, listing, usage);

    *retention = (struct retention){.wanted = wanted, .in_force = wanted};
    if (by_time_ms || by_size_ms)
        retention->wait_ms = remaining_wait_ms(retention, dir_fd);
    if (by_time_ms) {
        retention->in_force.time_ns = UNLIMITED;
        warn_of_wait(retention, "--retain", describe_ms(wanted.time_ns / NS_PER_MS), by_time_ms,
                     usage.recorded_ms, "24h");
    }
    if (by_size_ms) {
        retention->in_force.bytes = usage.bytes + WAIT_GROWTH_BYTES;
        warn_of_wait(retention, "--retain-size", describe_bytes((double)wanted.bytes), by_size_ms,
                     usage.recorded_ms, "512MiB");
    }
}

void retention_advance(struct retention *retention, uint64_t duration_ms)
{
    if (retention->wait_ms > duration_ms) {
        retention->wait_ms -= duration_ms;
    } else if (retention->wait_ms > 0) {
        retention->wait_ms = 0;
        retention->in_force = retention->wanted;
        log_info("the wait is over: the history is cut to --retain and --retain-size");
    }
}

void retention_note_cut_short(struct retention *retention, struct retention_usage usage)
{
    uint64_t wanted_ms = retention->wanted.time_ns / NS_PER_MS;

    if (retention->has_warned_of_size || retention->wait_ms > 0 || usage.recorded_ms == 0 ||
        retention->wanted.time_ns == UNLIMITED)
        return;
    retention->has_warned_of_size = true;
    log_warning("the history has reached its --retain-size of %s, so it holds only %s of the %s of "
                "--retain. At this rate, allow it %s, or lower --retain.",
                describe_bytes((double)retention->wanted.bytes).text,
                describe_ms(usage.recorded_ms).text, describe_ms(wanted_ms).text,
                describe_bytes(SIZE_MARGIN * (double)usage.bytes * (double)wanted_ms /
                               (double)usage.recorded_ms)
                    .text);
}
