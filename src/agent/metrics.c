/* Writes Prometheus's text format. */
#include "agent/metrics.h"

#include "base/text.h"

void metrics_family(struct buffer *out, const char *name, const char *help)
{
    buffer_printf(out, "# HELP pyspybpf_%s %s\n# TYPE pyspybpf_%s %s\n", name, help, name,
                  text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void put_escaped(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\\"\n", *text))
            buffer_putc(out, '\\');
        buffer_append(out, *text == '\n' ? "n" : text, 1);
    }
}

void metrics_value(struct buffer *out, const char *name, const char *const *labels, double value)
{
    buffer_printf(out, "pyspybpf_%s", name);
    for (size_t i = 0; labels && labels[i]; i += 2) {
        buffer_printf(out, "%c%s=\"", i ? ',' : '{', labels[i]);
        put_escaped(out, labels[i + 1]);
        buffer_puts(out, labels[i + 2] ? "\"" : "\"}");
    }
    buffer_printf(out, " %.15g\n", value);
}

void metrics_single(struct buffer *out, const char *name, const char *help, double value)
{
    metrics_family(out, name, help);
    metrics_value(out, name, NULL, value);
}
