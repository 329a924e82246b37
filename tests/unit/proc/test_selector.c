/* Which processes each selector chooses. */
#include <errno.h>
#include <string.h>

#include "proc/info.h"
#include "proc/selector.h"
#include "proc/unit.h"

static const struct process_info worker = {
    .command_line = "python gunicorn shop.wsgi:app",
    .cgroups = "/\n/kubepods/pod1/abc123\n",
    .service = "shop.wsgi:app",
    .container_id = "abc123",
    .container = "web",
    .pod = "shop-0",
    .namespace = "prod",
};

static bool accepts(const struct process_info *info, struct selector_options options)
{
    auto_with(selector_freep) struct selector *selector = NULL;
    struct error error;

    assert_int_equal(selector_new(&options, &selector, &error), 0);
    return selector_accepts(selector, info);
}

#define ACCEPTS(info, ...) accepts(info, (struct selector_options){__VA_ARGS__})

TEST(a_cgroup_includes_those_below_it)
{
    assert_true(ACCEPTS(&worker, .cgroup = "/"));
    assert_true(ACCEPTS(&worker, .cgroup = "kubepods/"));
    assert_true(ACCEPTS(&worker, .cgroup = "/kubepods/pod1/abc123"));
    assert_false(ACCEPTS(&worker, .cgroup = "/kubepods/pod"));
    assert_false(ACCEPTS(&worker, .cgroup = "/pod1"));
}

TEST(a_container_is_a_whole_name_or_the_start_of_an_id)
{
    const struct process_info named = {.container_id = "web2", .container = "web2"};

    assert_true(ACCEPTS(&worker, .container = "web"));
    assert_true(ACCEPTS(&worker, .container = "abc"));
    assert_false(ACCEPTS(&worker, .container = "we"));
    assert_false(ACCEPTS(&named, .container = "web"));
}

TEST(a_service_has_short_spellings)
{
    assert_true(ACCEPTS(&worker, .service = "shop.wsgi"));
    assert_false(ACCEPTS(&worker, .service = "shop"));
    assert_true(ACCEPTS(&(struct process_info){.service = "job.py"}, .service = "job"));
    assert_true(ACCEPTS(&(struct process_info){.service = "web"}, .service = "web.service"));
}

TEST(all_options_must_be_met)
{
    assert_true(ACCEPTS(&worker, .pod = "shop-0", .namespace = "prod", .match = "uwsgi|gunicorn"));
    assert_false(ACCEPTS(&worker, .pod = "shop-0", .namespace = "test"));
    assert_false(ACCEPTS(&worker, .pod = "shop-0", .match = "^gunicorn"));
}

TEST(what_is_unknown_meets_no_option)
{
    const struct selector_options each[] = {{.cgroup = "/"},    {.container = "a"}, {.pod = "a"},
                                            {.namespace = "a"}, {.service = "a"},   {.match = "."}};

    for (size_t i = 0; i < ARRAY_SIZE(each); i++)
        assert_false(accepts(&(struct process_info){0}, each[i]));
}

TEST(a_malformed_expression_is_quoted)
{
    struct selector *selector = NULL;
    struct error error;

    assert_int_equal(selector_new(&(struct selector_options){.match = "a("}, &selector, &error),
                     -EINVAL);
    assert_null(selector);
    assert_non_null(strstr(error.text, "--match 'a('"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cgroup_includes_those_below_it),
        cmocka_unit_test(a_container_is_a_whole_name_or_the_start_of_an_id),
        cmocka_unit_test(a_service_has_short_spellings),
        cmocka_unit_test(all_options_must_be_met),
        cmocka_unit_test(what_is_unknown_meets_no_option),
        cmocka_unit_test(a_malformed_expression_is_quoted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
