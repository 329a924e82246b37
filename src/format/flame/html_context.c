/* Writes the page's time axis and findings. Times are Unix milliseconds; rates are per second. */
#include "format/flame/html_context.h"

#include <errno.h>
#include <inttypes.h>

#include "analysis/findings/evidence.h"
#include "analysis/findings/text.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "format/json.h"

#define MAX_FINDINGS 20

/* Browsers obey bidirectional marks too, so they are escaped as for a terminal. */
void html_put_text(FILE *file, const char *before, const char *text)
{
    auto_buffer struct buffer printable = {0};

    if (text)
        text_append_printable(&printable, text, strlen(text));
    json_put_after(file, before, buffer_string(&printable));
}

static void put_series(const struct time_plot *plot, FILE *file)
{
    fputs("\"series\":[", file);
    array_for_each(at, plot->series, plot->series_count) {
        html_put_text(file, at > plot->series ? ",\n[" : "[",
                      profile_get_string(plot->symbols, at->node));
        html_put_text(file, ",", profile_get_string(plot->symbols, at->service));
        html_put_text(file, ",", profile_get_string(plot->symbols, at->endpoint));
        fprintf(file, ",%d,[", at->is_idle);
        for (size_t step = 0; step < plot->step_count; step++)
            fprintf(file, "%s%.3g", step ? "," : "", at->rates[step] * NS_PER_SECOND);
        fputs("]]", file);
    }
    fputs("],\n", file);
}

static void put_marks(const struct time_plot *plot, const struct death_list *deaths, FILE *file)
{
    size_t count = 0;

    fputs("\"marks\":[", file);
    array_for_each(at, plot->marks, plot->mark_count) {
        fprintf(file, "%s[\"%s\",%" PRIu64 ",%" PRIu64, count++ ? "," : "",
                at->kind == PLOT_GAP ? "gap" : "restart", at->unix_ns / NS_PER_MS,
                at->duration_ns / NS_PER_MS);
        html_put_text(file, ",", profile_get_string(plot->symbols, at->subject));
        fputc(']', file);
    }
    for (size_t i = 0; deaths && i < deaths->mark_count; i++) {
        fprintf(file, "%s[\"death\",%" PRIu64 ",0", count++ ? "," : "",
                deaths->marks[i].unix_ns / NS_PER_MS);
        html_put_text(file, ",", deaths->marks[i].service);
        html_put_text(file, ",", deaths->marks[i].text);
        fputc(']', file);
    }
    fputc(']', file);
}

void html_put_axis(const struct time_plot *plot, const struct format_target *target)
{
    FILE *file = target->file;

    if (plot->step_count == 0)
        return;
    fprintf(file, "\"axis\":{\"start\":%" PRIu64 ",\"end\":%" PRIu64 ",\"steps\":%zu",
            plot->start_ns / NS_PER_MS, time_plot_end_ns(plot) / NS_PER_MS, plot->step_count);
    html_put_text(file, ",\"type\":", target->axis->type);
    html_put_text(file, ",\"unit\":", target->axis->unit);
    fputs(",\n", file);
    put_series(plot, file);
    put_marks(plot, target->deaths, file);
    fputs("},\n", file);
}

static void put_finding(const struct finding *finding, const char *before, FILE *file)
{
    auto_buffer struct buffer summary = {0}, place = {0}, next = {0};

    finding_summarize(finding, &(struct finding_scope){0}, &summary);
    if (finding_has_place(finding))
        finding_describe_place(finding, &place);
    finding_next_command(finding, &(struct finding_scope){0}, &next);
    html_put_text(file, before, buffer_string(&summary));
    html_put_text(file, ",", buffer_string(&place));
    html_put_text(file, ",", buffer_string(&next));
    html_put_text(file, ",", finding->place.function);
    fputc(']', file);
}

int html_put_findings(const struct profile *profile, const struct format_target *target)
{
    struct evidence evidence = {.span_ns = profile_get_header(profile)->duration_ns,
                                .stalls = target->stalls,
                                .deaths = target->deaths,
                                .apps = target->apps};
    auto_with(findings_release) struct findings findings = {0};

    evidence_take_profile(&evidence, profile);
    if (evidence_judge(&evidence, &findings) < 0)
        return -ENOMEM;
    fputs("\"findings\":[", target->file);
    for (size_t i = 0; i < findings.count && i < MAX_FINDINGS; i++)
        put_finding(&findings.items[i], i ? ",[" : "[", target->file);
    fputs("],\n", target->file);
    return 0;
}
