/* The table of the agent's parts. A static build links none of those that need the network. */
#include "agent/part.h"

#include <errno.h>

#ifdef PYSPYBPF_STATIC
static int refuse_network(const struct agent_config *config, struct error *error)
{
    const char *option = config->listen          ? "--listen"
                         : config->pyroscope_url ? "--pyroscope"
                         : config->otlp_url      ? "--otlp"
                         : config->sentry_dsn    ? "--sentry-dsn"
                                                 : NULL;

    if (!option)
        return 0;
    return error_set(error, -ENOTSUP,
                     "this is the static build, which has no network parts, so it cannot do %s. "
                     "Use --data-dir alone, or the Debian package or the container image.",
                     option);
}

static const struct agent_part no_network_part = {.name = "network", .check = refuse_network};
#endif

const struct agent_part *agent_part_at(size_t index)
{
    static const struct agent_part *const parts[] = {
        &agent_history_part,
#ifdef PYSPYBPF_STATIC
        &no_network_part,
#else
        &agent_kubernetes_part,
        &agent_push_part,
        &agent_http_part,
#endif
    };

    return index < ARRAY_SIZE(parts) ? parts[index] : NULL;
}
