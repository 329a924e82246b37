/* The pool goes on, and can be left, when jobs hang. */
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/pool.h"

#define HANGING 4

struct job {
    struct pool_job job;
    sem_t *gate; /* to wait at, or NULL */
    int runs;
    int finishes;
};

static void run(struct pool_job *base)
{
    struct job *job = (struct job *)base;

    if (job->gate)
        sem_wait(job->gate);
    job->runs++;
}

static void finish(struct pool_job *base, bool ran)
{
    struct job *job = (struct job *)base;

    assert_int_equal(job->runs, ran);
    job->finishes++;
}

static void submit(struct pool *pool, struct job *job, sem_t *gate)
{
    *job = (struct job){.job = {.run = run, .finish = finish}, .gate = gate};
    pool_submit(pool, &job->job, false);
}

static void wait_for(struct loop *loop, const struct job *job)
{
    uint64_t deadline_ns = clock_now_ns() + 30 * NS_PER_SECOND;

    while (job->finishes == 0 && clock_now_ns() < deadline_ns)
        loop_step(loop, deadline_ns);
    assert_int_equal(job->runs, 1);
}

static void every_job_is_finished_once(void **state)
{
    static struct job jobs[1000];
    auto_with(loop_freep) struct loop *loop = NULL;
    struct pool *pool;

    (void)state;
    assert_int_equal(loop_new(&loop), 0);
    assert_int_equal(pool_new(loop, &pool), 0);
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
        submit(pool, &jobs[i], NULL);
    wait_for(loop, &jobs[0]);
    assert_true(pool_free(pool));
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
        assert_int_equal(jobs[i].finishes, 1);
}

static void hanging_jobs_block_neither_the_queue_nor_the_end(void **state)
{
    static struct job hanging[HANGING], last;
    static sem_t never;
    auto_with(loop_freep) struct loop *loop = NULL;
    struct pool *pool;

    (void)state;
    sem_init(&never, 0, 0);
    assert_int_equal(loop_new(&loop), 0);
    assert_int_equal(pool_new(loop, &pool), 0);
    for (size_t i = 0; i < HANGING; i++)
        submit(pool, &hanging[i], &never);
    submit(pool, &last, NULL);
    wait_for(loop, &last);
    assert_int_equal(pool_pending(pool), HANGING);
    assert_false(pool_free(pool));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_job_is_finished_once),
        cmocka_unit_test(hanging_jobs_block_neither_the_queue_nor_the_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
