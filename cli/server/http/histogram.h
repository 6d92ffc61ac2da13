/* Durations, counted in buckets as Prometheus wants them. A zeroed one is empty. */
#ifndef CLI_SERVER_HTTP_HISTOGRAM_H
#define CLI_SERVER_HTTP_HISTOGRAM_H

#include <stdint.h>
#include <stdio.h>

#define HTTP_BUCKET_COUNT 12

typedef struct http_histogram {
    uint64_t within[HTTP_BUCKET_COUNT];
    uint64_t count;
    uint64_t sum_ms;
} http_histogram;

void http_histogram_add(http_histogram *histogram, uint64_t duration_ms);
/* `labels` is such as `status="200"`, and not empty. */
void http_histogram_write(const http_histogram *histogram, const char *name, const char *labels,
                          FILE *out);
/* Writes the two comments that begin a metric of any type. */
void http_metric_begin(const char *name, const char *type, const char *help, FILE *out);

#endif
