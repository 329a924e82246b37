/* The route /history: a span as pprof for anyone, or as a sum for the commands that take URLs. */
#include <errno.h>
#include <string.h>

#include "agent/http/span.h"
#include "format/format.h"
#include "history/sum.h"

static int send_modes(struct span *span)
{
    int result = span_list_modes(span);

    for (size_t i = 0; span->modes[i]; i++)
        fprintf(reply_stream(span->request->reply), "%s\n", span->modes[i]);
    return result;
}

static int answer(struct request *request)
{
    static const char *const own[] = {"since", "until", "mode", "format", "detail", NULL};
    const char *format = request_parameter(request, "format") ?: "pprof";
    bool is_sum = strcmp(format, "sum") == 0, wants_detail = false;
    auto_with(time_axis_release) struct time_axis axis = {0};
    auto_with(span_release) struct span span = {request, request_mode(request),
                                                is_sum ? &axis : NULL, .keeps_all_labels = true};
    auto_with(profile_freep) struct profile *profile = NULL;
    FILE *file = reply_stream(request->reply);

    if (strcmp(format, "modes") == 0)
        return send_modes(&span);
    if (!is_sum && strcmp(format, "pprof") != 0)
        return error_set(&request->error, -EINVAL, "give format as pprof, sum or modes.");
    if (request_detail(request, &wants_detail) < 0)
        return -EINVAL;
    span.may_be_coarse = !wants_detail;

    int result = request_filter(request, own, &span.merge.filter);

    if (result == 0)
        result = span_parse_range(request, "", NULL, &span.merge.filter.range);
    if (result == 0)
        result = span_load(&span, &profile);
    if (result < 0)
        return result;
    if (!span.modes[0])
        return error_set(&request->error, -EAGAIN,
                         "there is no window yet. Wait for the agent's --interval.");
    request->content_type = "application/octet-stream";
    result = is_sum ? sum_write(profile, &span.merge, &axis, file)
                    : format_write_pprof(profile, &(struct format_target){.file = file});
    return result < 0 ? error_no_memory(&request->error) : 0;
}

int route_history(struct request *request)
{
    return span_take_turn(request, answer);
}
