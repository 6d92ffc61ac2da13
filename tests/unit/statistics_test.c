/* The statistics of evaluations, against figures from the SciPy 1.18 calls that are named.
 * eval_test.c has the simulations. */
#include "support/harness.h"

#include "base/memory.h"
#include "eval/statistics.h"

#include <math.h>

#define assert_near(actual, expected, tolerance) \
    assert_true(fabs((actual) - (expected)) <= (tolerance))

enum {
    MAX_COUNT = 10000
};

static double numbers[MAX_COUNT];

static double scattered(size_t i) {
    return (double)(i * 37 % 101) / 100;
}

static void fill_scores(size_t count) {
    for (size_t i = 0; i < count; i++)
        numbers[i] = scattered(i) / 2 + 0.25;
}

/* binomtest(passes, count).proportion_ci(method="wilson") */
static void pass_or_fail_has_wilsons_interval(void **state) {
    static const struct {
        size_t passes, count;
        double low, high;
    } figures[] = {{0, 10, 0, 0.277532799863},
                   {10, 10, 0.722467200137, 1},
                   {12, 20, 0.386581500762, 0.781193467627},
                   {1, 1, 0.206549314377, 1},
                   {9500, 10000, 0.945552884157, 0.954101517309}};
    for (size_t i = 0; i < OA__COUNT(figures); i++) {
        for (size_t j = 0; j < figures[i].count; j++)
            numbers[j] = j < figures[i].passes;
        oa__estimate found = oa__estimate_mean(numbers, figures[i].count);
        assert_near(found.low, figures[i].low, 1e-10);
        assert_near(found.high, figures[i].high, 1e-10);
    }
}

/* t.interval(0.95, count - 1, mean, sem), cut off at 0 */
static void other_scores_have_students_interval(void **state) {
    static const struct {
        size_t count;
        double low, high;
    } figures[] = {{3, 0, 0.894565476674},
                   {4, 0.137985908317, 0.664514091683},
                   {5, 0.234114215021, 0.601885784979},
                   {30, 0.436413405553, 0.546919927780},
                   {1001, 0.490919566015, 0.509020493925}};
    for (size_t i = 0; i < OA__COUNT(figures); i++) {
        fill_scores(figures[i].count);
        oa__estimate found = oa__estimate_mean(numbers, figures[i].count);
        assert_near(found.low, figures[i].low, 1e-10);
        assert_near(found.high, figures[i].high, 1e-10);
    }
    assert_near(oa__estimate_mean((double[]){0.5, 0.52}, 2).low, 0.382937952638, 1e-10);
    assert_true(oa__estimate_mean((double[]){0.8, 0.8, 0.8}, 3).low < 0.5);
}

/* numpy.quantile */
static void quantiles_interpolate(void **state) {
    fill_scores(30);
    assert_near(oa__quantile(numbers, 30, 0.5), 0.4925, 1e-12);
    assert_near(oa__quantile(numbers, 30, 0.95), 0.711, 1e-12);
    assert_near(oa__quantile((double[]){3}, 1, 0.95), 3, 0);
}

/* binomtest(better, better + worse).pvalue */
static void pass_or_fail_has_mcnemars_exact_test(void **state) {
    static const struct {
        size_t better, worse;
        double p;
    } figures[] = {{0, 0, 1},
                   {0, 5, 0.0625},
                   {0, 6, 0.03125},
                   {1, 9, 0.021484375},
                   {9, 1, 0.021484375},
                   {7, 7, 1},
                   {40, 60, 0.056887933641},
                   {2400, 2600, 0.00488364973752}};
    for (size_t i = 0; i < OA__COUNT(figures); i++) {
        size_t count = figures[i].better + figures[i].worse;
        for (size_t j = 0; j < count; j++)
            numbers[j] = j < figures[i].better ? 1 : -1;
        assert_near(oa__paired_p(numbers, count), figures[i].p, 1e-10);
    }
}

/* permutation_test(..., permutation_type="samples") for the first two, which are exact, and then
 * NumPy's random choices of sign: 1,000,000 and 200,000 of them. */
static void other_scores_have_a_permutation_test(void **state) {
    static const struct {
        size_t count;
        double shift, p, tolerance;
    } figures[] = {{8, 0.2, 0.3203125, 1e-12},
                   {16, 0.1, 0.556640625, 1e-12},
                   {100, 0.05, 0.071833, 0.006},
                   {2000, 0.01, 0.022475, 0.001}};
    for (size_t i = 0; i < OA__COUNT(figures); i++) {
        for (size_t j = 0; j < figures[i].count; j++)
            numbers[j] = scattered(j) - 0.495 + figures[i].shift;
        assert_near(oa__paired_p(numbers, figures[i].count), figures[i].p, figures[i].tolerance);
    }
}

int main(void) {
    return RUN_TESTS(TEST(pass_or_fail_has_wilsons_interval),
                     TEST(other_scores_have_students_interval), TEST(quantiles_interpolate),
                     TEST(pass_or_fail_has_mcnemars_exact_test),
                     TEST(other_scores_have_a_permutation_test));
}
