/* Computes intervals, quantiles and the paired test. summary.c and diff.c call it, with one number
 * for each case, which it takes to be independent of the others. Equal input gives equal output. */
#include "eval/statistics.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define NORMAL_975 1.959963984540054

enum {
    MAX_ENUMERATED = 20, /* differences, for which every choice of signs is tried */
    MAX_SAMPLED = 1000,  /* and for which some are; beyond it their sum is as good as normal */
    SAMPLES = 19999,
    BISECTIONS = 60
};

/* The chance that Student's t lies within tan(angle) * sqrt(freedom) of 0. For whole degrees of
 * freedom it is a finite series (Abramowitz and Stegun, 26.7.3 and 26.7.4). */
static double student_within(double angle, size_t freedom) {
    bool is_odd = freedom % 2;
    double cosine = cos(angle);
    double term = is_odd ? cosine : 1;
    double sum = 0;
    for (size_t power = is_odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return is_odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

static double student_975(size_t freedom) {
    double low = 0;
    double high = M_PI_2;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(student_within(middle, freedom) < 1 - OA__SIGNIFICANCE ? &low : &high) = middle;
    }
    return tan(low) * sqrt((double)freedom);
}

static oa__estimate around(double mean, double centre, double margin) {
    return (oa__estimate){mean, fmin(mean, fmax(0, centre - margin)),
                          fmax(mean, fmin(1, centre + margin))};
}

static oa__estimate wilson(double mean, double n) {
    double weight = NORMAL_975 * NORMAL_975 / n;
    double margin = sqrt(weight * (mean * (1 - mean) + weight / 4));
    return around(mean, (mean + weight / 2) / (1 + weight), margin / (1 + weight));
}

oa__estimate oa__estimate_mean(const double *scores, size_t count) {
    if (count == 0)
        return (oa__estimate){0, 0, 1};
    double n = (double)count;
    double sum = 0;
    bool is_pass_or_fail = true;
    for (size_t i = 0; i < count; i++) {
        sum += scores[i];
        is_pass_or_fail &= scores[i] == 0 || scores[i] == 1;
    }
    double mean = sum / n;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (scores[i] - mean) * (scores[i] - mean);
    /* Equal scores show nothing of their spread, so they get that of pass or fail, the widest. */
    if (is_pass_or_fail || sqrt(squares / n) < OA__SAME_SCORE)
        return wilson(mean, n);
    return around(mean, mean, student_975(count - 1) * sqrt(squares / (n - 1) / n));
}

static int ascending(const void *left, const void *right) {
    double first = *(const double *)left;
    double second = *(const double *)right;
    return (first > second) - (first < second);
}

double oa__quantile(double *values, size_t count, double share) {
    qsort(values, count, sizeof *values, ascending);
    double place = share * (double)(count - 1);
    size_t below = (size_t)place;
    size_t above = below + 1 < count ? below + 1 : below;
    return values[below] + (place - (double)below) * (values[above] - values[below]);
}

/* Twice the binomial tail, summed in logarithms so that thousands of cases do not underflow. */
static double sign_test(size_t rises, size_t count) {
    size_t fewer = rises < count - rises ? rises : count - rises;
    double log_chance = -(double)count * M_LN2;
    double tail = 0;
    for (size_t k = 0; k <= fewer; k++) {
        tail += exp(log_chance);
        log_chance += log((double)(count - k) / (double)(k + 1));
    }
    return fmin(1, 2 * tail);
}

/* The share of all choices of sign for the differences that take `sum` at least `far` from 0. */
static double share_as_far(const double *differences, size_t count, double sum, double far) {
    if (count == 0)
        return fabs(sum) >= far;
    return (share_as_far(differences + 1, count - 1, sum + *differences, far) +
            share_as_far(differences + 1, count - 1, sum - *differences, far)) /
           2;
}

/* Counting what was observed among the samples keeps the test valid however few they are. */
static double sampled_share_as_far(const double *differences, size_t count, double far) {
    uint64_t state = 1; /* of Knuth's linear congruential generator, whose top bit is its best */
    size_t as_far = 1;
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        double sum = 0;
        for (size_t i = 0; i < count; i++) {
            state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
            sum += state > INT64_MAX ? differences[i] : -differences[i];
        }
        as_far += fabs(sum) >= far;
    }
    return (double)as_far / (SAMPLES + 1);
}

double oa__paired_p(const double *differences, size_t count) {
    double sum = 0;
    double squares = 0;
    size_t rises = 0;
    bool is_one_size = true;
    for (size_t i = 0; i < count; i++) {
        sum += differences[i];
        squares += differences[i] * differences[i];
        rises += differences[i] > 0;
        is_one_size &= fabs(fabs(differences[i]) - fabs(differences[0])) < OA__SAME_SCORE;
    }
    if (is_one_size)
        return sign_test(rises, count);
    double far = fabs(sum) - OA__SAME_SCORE;
    if (count <= MAX_ENUMERATED)
        return share_as_far(differences, count, 0, far);
    if (count <= MAX_SAMPLED)
        return sampled_share_as_far(differences, count, far);
    return erfc(fabs(sum) / sqrt(2 * squares));
}

/* Bonferroni's correction, of the half of p that lies in the one direction. */
double oa__adjust_p(double p, size_t test_count) {
    return fmin(1, p * fmax(1, (double)test_count / 2));
}
