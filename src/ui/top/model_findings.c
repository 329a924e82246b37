/* What the rules of `explain` find in the span that `top` shows. */
#include "analysis/findings/evidence.h"
#include "ui/top/model.h"

void model_forget_findings(struct model *model)
{
    findings_release(&model->findings);
    model->has_findings = false;
    model->sourced_count = 0;
}

static void judge(struct model *model)
{
    const struct weights *weights = &model->spans[model->span];
    struct evidence evidence = {.weights = weights,
                                .span_ns = weights->span_ns,
                                .stalls = model->host.stalls,
                                .deaths = model->host.deaths,
                                .apps = model->host.apps};

    evidence_take_profile(&evidence, model->profile);
    evidence_judge(&evidence, &model->findings); /* a failure stays in `findings.failed` */
    model->has_findings = true;
}

/* Returns false while the host reads the file. */
static bool add_source(struct model *model, struct finding *finding)
{
    const pid_t pids[TOP_MAX_SOURCE_PIDS] = {finding->pid};
    struct top_text text = finding_has_place(finding)
                               ? model->host.source(model->host.context, finding->place.path, pids)
                               : (struct top_text){0};

    if (!text.remark)
        findings_set_source(&model->findings, finding, text.lines, text.count);
    return !text.is_pending;
}

/* The host caches few files. Asking for all at once would evict each before it is used. */
void model_build_findings(struct model *model)
{
    if (!model->has_findings)
        judge(model);
    while (!model->findings.failed && model->sourced_count < model->findings.count &&
           add_source(model, &model->findings.items[model->sourced_count]))
        model->sourced_count++;
}
