/* Counts durations, and writes them in Prometheus's text format. log.c uses it for requests, and a
 * host for whatever else it times. It assumes that labels need no escaping. */
#include "histogram.h"

#include <inttypes.h>

static const uint64_t bounds_ms[HTTP_BUCKET_COUNT] = {5,    25,   100,   250,   500,   1000,
                                                      2500, 5000, 10000, 30000, 60000, 300000};

void http_histogram_add(http_histogram *histogram, uint64_t duration_ms) {
    for (size_t i = 0; i < HTTP_BUCKET_COUNT; i++)
        histogram->within[i] += duration_ms <= bounds_ms[i];
    histogram->count++;
    histogram->sum_ms += duration_ms;
}

void http_histogram_write(const http_histogram *histogram, const char *name, const char *labels,
                          FILE *out) {
    for (size_t i = 0; i < HTTP_BUCKET_COUNT; i++)
        fprintf(out, "%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", name, labels,
                (double)bounds_ms[i] / 1000, histogram->within[i]);
    fprintf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels, histogram->count);
    fprintf(out, "%s_sum{%s} %.3f\n", name, labels, (double)histogram->sum_ms / 1000);
    fprintf(out, "%s_count{%s} %" PRIu64 "\n", name, labels, histogram->count);
}

void http_metric_begin(const char *name, const char *type, const char *help, FILE *out) {
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}
