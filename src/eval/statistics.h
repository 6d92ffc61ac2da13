/* The statistics of scores, which lie from 0 to 1. docs/evaluation.md gives the methods. */
#ifndef OA_EVAL_STATISTICS_H
#define OA_EVAL_STATISTICS_H

#include <stddef.h>

#define OA__SIGNIFICANCE 0.05
/* With fewer changed cases, even a clean sweep has p >= OA__SIGNIFICANCE. */
#define OA__FEWEST_TELLING_CHANGES 6
/* Scores that differ by less differ only by rounding. */
#define OA__SAME_SCORE 1e-9

typedef struct oa__estimate {
    double mean, low, high;
} oa__estimate;

/* The mean with its 95 % interval: Wilson's if every score is 0 or 1, and otherwise Student's. */
oa__estimate oa__estimate_mean(const double *scores, size_t count);
/* Interpolates between the nearest two. It sorts the values, of which there is at least one. */
double oa__quantile(double *values, size_t count, double share);

/* The two-sided p of a paired permutation test, from the differences that are not 0. If they are
 * all of one size, as for pass or fail, that is McNemar's exact test. */
double oa__paired_p(const double *differences, size_t count);
/* Raises a two-sided p so that, of this many tests, a false alarm in a given direction comes from
 * any with a chance of at most OA__SIGNIFICANCE. */
double oa__adjust_p(double p, size_t test_count);

#endif
