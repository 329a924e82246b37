/* The model of `top`, driven by keys and with no terminal. */
#include <string.h>

#include "profile/sketch.h"
#include "ui/screen.h"
#include "ui/top/keys.h"
#include "unit.h"

struct fixture {
    struct model model;
    struct profile *profile;
    uint64_t seconds;
    unsigned source_requests;
    struct buffer names;
};

static void update(void *context, struct top_status *out)
{
    struct fixture *fixture = context;

    profile_set_span(fixture->profile, 0, ++fixture->seconds * NS_PER_SECOND);
    *out = (struct top_status){.rate_hz = 100};
}

static struct top_text no_source(void *context, const char *path, const pid_t *pids)
{
    (void)context;
    (void)path;
    (void)pids;
    return (struct top_text){0};
}

static void refresh(struct model *model)
{
    model_update(model);
    model_set_span(model, model->span);
    model_rebuild(model);
}

static void fixture_open(struct fixture *fixture)
{
    fixture->profile = sketch_new(PROFILE_UNLIMITED);
    fixture->model.host =
        (struct top_host){.update = update, .source = no_source, .context = fixture};
    model_restart(&fixture->model, fixture->profile);
    sketch_add(fixture->profile, "main:1|parse:2", "service=shop|pid=7|tid=7", 5);
    sketch_add(fixture->profile, "main:1|render:3", "service=shop|pid=8|tid=8", 3);
    sketch_add(fixture->profile, "send:4", "service=mail|pid=9|tid=9", 2);
    refresh(&fixture->model);
}

static void fixture_release(struct fixture *fixture)
{
    assert_int_equal(fixture->model.outcome, 0);
    model_release(&fixture->model);
    profile_free(fixture->profile);
    buffer_release(&fixture->names);
}

#define FIXTURE(name)                                                                              \
    auto_with(fixture_release) struct fixture name = {0};                                          \
    fixture_open(&(name))

static void type(struct fixture *fixture, const char *keys)
{
    for (; *keys; keys++)
        keys_press(&fixture->model, (uint32_t)*keys);
}

/* The first word of each row's name. */
static const char *rows(struct fixture *fixture, size_t index)
{
    const struct pane *pane = &fixture->model.panes[index];

    buffer_truncate(&fixture->names, 0);
    for (size_t i = 0; i < pane->count; i++) {
        const char *name = pane->names.data + pane->rows[i].name;

        buffer_printf(&fixture->names, "%s%.*s", i ? " " : "", (int)strcspn(name, " "), name);
    }
    return buffer_string(&fixture->names);
}

static const char *selected_box(const struct model *model)
{
    return model_function_name(model, model_node(model, model->box)->subject);
}

TEST(opening_a_group_narrows_the_samples_and_escape_widens_them)
{
    FIXTURE(top);

    assert_string_equal(rows(&top, 0), "shop mail");
    type(&top, "\n");
    assert_string_equal(rows(&top, 0), "7 8");
    type(&top, "j\n");
    assert_string_equal(rows(&top, 1), "render main");
    type(&top, "\033");
    assert_int_equal(top.model.view->cursors[0].index, 1);
    type(&top, "\033\033\033");
    assert_int_equal(top.model.scoped.total, 10 * SKETCH_PERIOD_NS);
}

TEST(functions_are_sorted_and_filtered)
{
    FIXTURE(top);

    assert_string_equal(rows(&top, 1), "parse render send main");
    type(&top, "s");
    assert_string_equal(rows(&top, 1), "main parse render send");
    type(&top, "/END\n");
    assert_string_equal(rows(&top, 1), "render send");
    assert_int_equal(top.model.view->focus, 1);
}

TEST(a_moved_cursor_follows_its_row)
{
    FIXTURE(top);

    type(&top, "j");
    sketch_add(top.profile, "send:4", "service=mail|pid=9|tid=9", 20);
    refresh(&top.model);
    assert_string_equal(rows(&top, 0), "mail shop");
    assert_int_equal(top.model.view->cursors[0].index, 0);
}

TEST(a_pause_freezes_the_rows_and_a_reset_empties_them)
{
    FIXTURE(top);

    type(&top, " ");
    sketch_add(top.profile, "send:4", "service=mail|pid=9|tid=9", 20);
    refresh(&top.model);
    assert_string_equal(rows(&top, 0), "shop mail");
    type(&top, "r");
    assert_false(top.model.paused);
    assert_string_equal(rows(&top, 0), "");
}

TEST(a_reset_keeps_the_deaths_of_targets_that_have_ended)
{
    FIXTURE(top);
    auto_with(death_list_release) struct death_list deaths = {0};

    top.model.host.deaths = &deaths;
    death_list_mark(&deaths, 1, 1, "shop", "killed");
    top.model.status.ended = true;
    type(&top, "r");
    assert_int_equal(deaths.mark_count, 1);
    top.model.status.ended = false;
    type(&top, "r");
    assert_int_equal(deaths.mark_count, 0);
}

static struct top_text slow_source(void *context, const char *path, const pid_t *pids)
{
    static char *const lines[] = {"def main():", "    spin()"};
    struct fixture *fixture = context;

    (void)path;
    (void)pids;
    if (++fixture->source_requests == 1)
        return (struct top_text){.remark = "reading", .is_pending = true};
    return (struct top_text){.lines = lines, .count = ARRAY_SIZE(lines)};
}

TEST(findings_are_judged_once_for_each_update)
{
    FIXTURE(top);
    const struct findings *findings = &top.model.findings;

    top.model.host.source = slow_source;
    sketch_add(top.profile, "main:1|spin:2", "service=shop|pid=7|tid=7", 300);
    refresh(&top.model);
    assert_int_equal(findings->count, 0);
    type(&top, "e");
    assert_int_equal(findings->count, 1);
    assert_string_equal(findings->items[0].source, "");
    model_rebuild(&top.model);
    assert_string_equal(findings->items[0].source, "spin()");
    type(&top, "jjk");
    assert_int_equal(top.source_requests, 2);
    sketch_add(top.profile, "send:2", "service=mail|pid=9|tid=9", 300);
    refresh(&top.model);
    assert_int_equal(findings->count, 2);
}

TEST(the_selected_box_survives_a_rebuild)
{
    FIXTURE(top);

    type(&top, "f");
    assert_string_equal(selected_box(&top.model), "parse");
    keys_press(&top.model, PRESS_RIGHT);
    sketch_add(top.profile, "main:1|audit:5", "service=shop|pid=7|tid=7", 20);
    refresh(&top.model);
    assert_string_equal(selected_box(&top.model), "render");
    type(&top, "k");
    assert_string_equal(selected_box(&top.model), "main");
    type(&top, "\t");
    assert_string_equal(rows(&top, 2), "audit parse render");
}

TEST(panes_share_the_height_and_scroll_to_the_cursor)
{
    FIXTURE(top);

    type(&top, "\tjjj");
    model_fit_panes(&top.model, 7);
    assert_int_equal(top.model.panes[0].height, 2);
    assert_int_equal(top.model.panes[1].height, 2);
    assert_int_equal(top.model.view->cursors[1].scroll, 2);
    model_fit_panes(&top.model, 4);
    assert_true(top.model.only_focus_fits);
    assert_int_equal(top.model.panes[1].height, 3);
}

TEST(a_full_stack_of_views_keeps_the_first)
{
    FIXTURE(top);

    for (int i = 0; i < 2 * MAX_VIEWS; i++)
        model_enter(&top.model, VIEW_FLAME);
    for (int i = 1; i < MAX_VIEWS; i++)
        type(&top, "\033");
    assert_string_equal(rows(&top, 0), "shop mail");
    assert_int_equal(top.model.view->kind, VIEW_OVERVIEW);
}

TEST(opening_an_endpoint_narrows_the_samples_to_those_of_its_service)
{
    FIXTURE(top);

    type(&top, "\t");
    sketch_add(top.profile, "main:1|list:6", "service=shop|pid=7|endpoint=/orders", 4);
    sketch_add(top.profile, "main:1|find:7", "service=shop|pid=7|endpoint=/search", 2);
    sketch_add(top.profile, "send:4", "service=mail|pid=9|endpoint=/orders", 1);
    refresh(&top.model);
    assert_string_equal(rows(&top, 1), "/orders /search /orders");
    assert_int_equal(top.model.view->focus, 2);
    type(&top, "k\n");
    assert_int_equal(top.model.scoped.total, 4 * SKETCH_PERIOD_NS);
    assert_string_equal(rows(&top, 1), "list main");
    type(&top, "f");
    assert_string_equal(selected_box(&top.model), "list");
    type(&top, "f\033");
    assert_int_equal(top.model.scoped.total, 17 * SKETCH_PERIOD_NS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opening_a_group_narrows_the_samples_and_escape_widens_them),
        cmocka_unit_test(opening_an_endpoint_narrows_the_samples_to_those_of_its_service),
        cmocka_unit_test(functions_are_sorted_and_filtered),
        cmocka_unit_test(a_moved_cursor_follows_its_row),
        cmocka_unit_test(a_pause_freezes_the_rows_and_a_reset_empties_them),
        cmocka_unit_test(a_reset_keeps_the_deaths_of_targets_that_have_ended),
        cmocka_unit_test(findings_are_judged_once_for_each_update),
        cmocka_unit_test(the_selected_box_survives_a_rebuild),
        cmocka_unit_test(panes_share_the_height_and_scroll_to_the_cursor),
        cmocka_unit_test(a_full_stack_of_views_keeps_the_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
