/* Adds measurements up by instrument and dimensions, and queues the totals at intervals. exporter.c
 * calls it, from any thread. The queue must outlive the meter. */
#include "base/cancel.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "telemetry/export/exporter.h"

#include <math.h>
#include <string.h>

enum {
    TEMPORALITY_DELTA = 1,
    TEMPORALITY_CUMULATIVE = 2
};

typedef struct series {
    oa__buffer dimensions; /* encoded, as its data point will hold them */
    uint64_t start_ns, count;
    double sum, min, max;
    uint64_t buckets[];
} series;

typedef struct metric {
    const oa__meter *meter;
    const oa_instrument *instrument;
    series **series; /* in the order of compare() */
    size_t count, capacity;
} metric;

struct oa__meter {
    oa__export_queue *queue;
    uint64_t interval_ms;
    bool delta;
    oa_cancel stop;
    oa__latch stopped;

    pthread_mutex_t mutex; /* guards what follows */
    metric *metrics;
    size_t count, capacity;
    bool ticking, changed;
    uint64_t collected_ns;
};

oa__meter *oa__meter_new(oa__export_queue *queue, uint64_t interval_ms, bool delta) {
    oa__meter *meter = OA__NEW(oa__meter);
    if (!meter)
        return NULL;
    *meter = (oa__meter){.queue = queue, .interval_ms = interval_ms, .delta = delta};
    meter->collected_ns = oa__wall_clock_ns();
    oa__cancel_init(&meter->stop, NULL, OA__NO_DEADLINE);
    pthread_mutex_init(&meter->mutex, NULL);
    return meter;
}

static void write_counter_point(oa__buffer *out, const series *point) {
    oa__pb_fixed64(out, 6, point->sum < 0x1p63 ? (uint64_t)point->sum : INT64_MAX);
}

static void write_histogram_point(oa__buffer *out, const oa_instrument *instrument,
                                  const series *point) {
    oa__pb_fixed64(out, 4, point->count);
    oa__pb_double(out, 5, point->sum);
    oa__pb_packed64(out, 6, point->buckets, instrument->bound_count + 1);
    oa__pb_packed64(out, 7, instrument->bounds, instrument->bound_count);
    oa__pb_double(out, 11, point->min);
    oa__pb_double(out, 12, point->max);
}

static void write_metric(oa__buffer *out, const void *data, const oa__route *route) {
    (void)route;
    const metric *totals = data;
    const oa_instrument *instrument = totals->instrument;
    bool is_counter = instrument->kind == OA_INSTRUMENT_COUNTER;
    size_t item = oa__pb_begin(out, OA__OTLP_ITEM);
    oa__pb_string(out, 1, instrument->name);
    oa__pb_string(out, 2, instrument->description);
    oa__pb_string(out, 3, instrument->unit);
    size_t points = oa__pb_begin(out, is_counter ? 7 : 9);
    for (size_t i = 0; i < totals->count; i++) {
        const series *point = totals->series[i];
        size_t begun = oa__pb_begin(out, 1);
        oa__pb_fixed64(out, 2, point->start_ns);
        oa__pb_fixed64(out, 3, totals->meter->collected_ns);
        if (is_counter)
            write_counter_point(out, point);
        else
            write_histogram_point(out, instrument, point);
        oa__buffer_append(out, point->dimensions.bytes, point->dimensions.length);
        oa__pb_end(out, begun);
    }
    oa__pb_varint(out, 2, totals->meter->delta ? TEMPORALITY_DELTA : TEMPORALITY_CUMULATIVE);
    if (is_counter)
        oa__pb_varint(out, 3, true);
    oa__pb_end(out, points);
    oa__pb_end(out, item);
}

static void forget(metric *totals) {
    for (size_t i = 0; i < totals->count; i++) {
        oa__buffer_free(&totals->series[i]->dimensions);
        oa__free(totals->series[i]);
    }
    totals->count = 0;
}

static void collect(oa__meter *meter) {
    meter->collected_ns = oa__wall_clock_ns();
    meter->changed = false;
    for (size_t i = 0; i < meter->count; i++) {
        if (meter->metrics[i].count > 0)
            oa__export_queue_add(meter->queue, write_metric, &meter->metrics[i]);
        if (meter->delta)
            forget(&meter->metrics[i]);
    }
    oa__export_queue_start_flush(meter->queue);
}

void oa__meter_flush(oa__meter *meter) {
    OA__LOCKED(&meter->mutex);
    if (meter->changed)
        collect(meter);
}

static void tick(void *data) {
    oa__meter *meter = data;
    while (oa_cancel_sleep(&meter->stop, meter->interval_ms, NULL) == OA_OK) {
        OA__LOCKED(&meter->mutex);
        collect(meter);
    }
    oa__latch_open(&meter->stopped);
}

static oa_status find_metric(oa__meter *meter, const oa_instrument *instrument, metric **out,
                             oa_error **err) {
    size_t i = 0;
    while (i < meter->count && meter->metrics[i].instrument != instrument)
        i++;
    if (i == meter->count) {
        OA_TRY(OA__RESERVE(meter->metrics, meter->capacity, i + 1, err));
        meter->metrics[meter->count++] = (metric){meter, instrument};
    }
    *out = &meter->metrics[i];
    return OA_OK;
}

static int compare(const oa__buffer *left, const oa__buffer *right) {
    if (left->length != right->length)
        return left->length < right->length ? -1 : 1;
    return memcmp(oa__buffer_text(left), oa__buffer_text(right), left->length);
}

/* Whether there is such a series. Either way, `*index` is its place. */
static bool search(const metric *totals, const oa__buffer *dimensions, size_t *index) {
    size_t low = 0;
    size_t high = totals->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(&totals->series[middle]->dimensions, dimensions) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < totals->count && compare(&totals->series[low]->dimensions, dimensions) == 0;
}

/* Past the limit, new dimensions share one series, as in OpenTelemetry's own SDKs. */
static oa_status find_series(metric *totals, const oa_attribute *attributes, size_t count,
                             series **out, oa_error **err) {
    static const oa_attribute overflow = {"otel.metric.overflow",
                                          sizeof "otel.metric.overflow" - 1,
                                          {.kind = OA_KIND_BOOL, .boolean = true}};
    const oa_instrument *instrument = totals->instrument;
    OA__BUFFER(dimensions);
    oa__otlp_attributes(&dimensions, instrument->kind == OA_INSTRUMENT_COUNTER ? 7 : 9, attributes,
                        count, &OA__OTLP_NO_LIMITS);
    OA_TRY(oa__buffer_check(&dimensions, err));
    size_t index = 0;
    if (!search(totals, &dimensions, &index)) {
        if (totals->count >= OA__METER_MAX_SERIES && attributes != &overflow)
            return find_series(totals, &overflow, 1, out, err);
        OA_TRY(oa__reserve((void *)&totals->series, &totals->capacity, totals->count + 1,
                           sizeof(series *), err));
        series *made =
            oa__calloc(1, sizeof *made + (instrument->bound_count + 1) * sizeof(uint64_t));
        OA_TRY(oa__made(made, err));
        made->dimensions = dimensions;
        dimensions = (oa__buffer){0};
        made->start_ns = totals->meter->collected_ns;
        memmove(&totals->series[index + 1], &totals->series[index],
                (totals->count++ - index) * sizeof(series *));
        totals->series[index] = made;
    }
    *out = totals->series[index];
    return OA_OK;
}

static void add(series *point, const oa_instrument *instrument, double value) {
    size_t bucket = 0;
    while (bucket < instrument->bound_count && value > instrument->bounds[bucket])
        bucket++;
    point->buckets[bucket]++;
    point->min = point->count == 0 || value < point->min ? value : point->min;
    point->max = point->count == 0 || value > point->max ? value : point->max;
    point->sum += value;
    point->count++;
}

oa_status oa__meter_record(oa__meter *meter, const oa_measurement *measurement, oa_error **err) {
    const oa_instrument *instrument = measurement->instrument;
    if (!isfinite(measurement->value) || measurement->value < 0)
        return oa_fail(err, OA_ERR_INVALID, "a measurement of %s is negative or not finite",
                       instrument->name);
    OA__LOCKED(&meter->mutex);
    if (!meter->ticking)
        meter->ticking = oa__thread_run(tick, meter, NULL) == OA_OK;
    metric *totals = NULL;
    series *point = NULL;
    OA_TRY(find_metric(meter, instrument, &totals, err));
    OA_TRY(find_series(totals, measurement->attributes, measurement->attribute_count, &point, err));
    add(point, instrument, measurement->value);
    meter->changed = true;
    return OA_OK;
}

void oa__meter_free(oa__meter *meter) {
    if (!meter)
        return;
    oa_cancel_request(&meter->stop);
    if (meter->ticking && oa__latch_wait(&meter->stopped, NULL, OA__NO_DEADLINE, NULL) != OA_OK)
        return;
    for (size_t i = 0; i < meter->count; i++) {
        forget(&meter->metrics[i]);
        oa__free(meter->metrics[i].series);
    }
    oa__free(meter->metrics);
    pthread_mutex_destroy(&meter->mutex);
    oa__free(meter);
}
