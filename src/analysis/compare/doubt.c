/* Given the sum of two counts, the new one is binomial. Wilson's interval bounds its odds. */
#include "analysis/compare/doubt.h"

#include <math.h>

#include "analysis/compare/comparison.h"

#define OLD COMPARISON_OLD
#define NEW COMPARISON_NEW
#define FALSE_ALARMS 0.01
#define Z_OF_95_PERCENT 1.645
#define MIN_TIMED_SHARE 0.01
#define YARDSTICK_SHARE 0.2
#define YARDSTICK_EXCESS 0.2

void doubt_allow_for(struct doubt *doubt, size_t row_count)
{
    double low = 0, high = 10;

    for (int i = 0; i < 32; i++) {
        doubt->z = (low + high) / 2;
        if (erfc(doubt->z / M_SQRT2) * (double)(row_count ?: 1) > FALSE_ALARMS)
            low = doubt->z;
        else
            high = doubt->z;
    }
}

/* The least that the true ratio of new to old samples may be. */
static double least_odds(double before, double after, double z)
{
    double sum = before + after, spread = z * sqrt(before * after / sum + z * z / 4);

    return (after + z * z / 2 - spread) / (before + z * z / 2 + spread);
}

static double worth(const struct doubt *doubt, const struct measured *row, size_t side)
{
    const struct measured *basis = row->samples[side] > 0 ? row : &doubt->whole;

    return basis->values[side] / basis->samples[side];
}

/* The least that the row's odds may be over those of all other samples. */
static double least_relative(const struct doubt *doubt, const struct measured *row)
{
    double odds = least_odds(row->samples[OLD], row->samples[NEW], doubt->z);
    double rest_old = doubt->whole.samples[OLD] - row->samples[OLD];
    double rest_new = doubt->whole.samples[NEW] - row->samples[NEW];

    if (rest_old < 1 || rest_new < 1)
        return 0;

    /* The two errors are independent, so on a scale of logarithms their squares add up. */
    double seen = (row->samples[NEW] + 0.5) / (row->samples[OLD] + 0.5);
    double error = hypot(log(seen / odds), doubt->z * sqrt(1 / rest_old + 1 / rest_new));

    return seen * rest_old / rest_new / exp(error);
}

/* Time that was measured call by call has no count to judge by, and a short one varies most. */
static bool timed_grew(const struct doubt *doubt, const struct measured *row, double limit)
{
    return row->values[NEW] > row->values[OLD] * (1 + limit) * DOUBT_MACHINE_FACTOR &&
           row->values[NEW] - row->values[OLD] > MIN_TIMED_SHARE * doubt->whole.values[NEW];
}

bool doubt_grew(const struct doubt *doubt, const struct measured *row, double limit)
{
    if (!(row->values[NEW] > row->values[OLD] * (1 + limit)))
        return false;
    if (!doubt->is_sampled)
        return !doubt->is_timed || timed_grew(doubt, row, limit);
    if (row->samples[NEW] < 1 || doubt->whole.samples[OLD] < 1 || row->samples[OLD] < 0)
        return false;

    double least = least_odds(row->samples[OLD], row->samples[NEW], doubt->z) *
                   worth(doubt, row, NEW) / worth(doubt, row, OLD);

    if (!doubt->feels_machine)
        return least > 1 + limit;
    return least > (1 + limit) * DOUBT_MACHINE_FACTOR ||
           (least > 1 && least_relative(doubt, row) > 1 + limit);
}

static struct measured reversed(const struct measured *row)
{
    return (struct measured){{row->values[NEW], row->values[OLD]},
                             {row->samples[NEW], row->samples[OLD]}};
}

int doubt_direction(const struct doubt *doubt, const struct measured *row)
{
    struct doubt backwards = *doubt;
    struct measured row_backwards = reversed(row);

    backwards.whole = reversed(&doubt->whole);
    return doubt_grew(doubt, row, 0) - doubt_grew(&backwards, &row_backwards, 0);
}

double doubt_samples_needed(const struct doubt *doubt, double limit)
{
    double growth = 1 + limit + YARDSTICK_EXCESS;
    double variance = (1 + 1 / growth) / YARDSTICK_SHARE + 2 / (1 - YARDSTICK_SHARE);
    double deviations = (doubt->z + Z_OF_95_PERCENT) / log(growth / (1 + limit));

    return ceil(variance * deviations * deviations / 100) * 100;
}
