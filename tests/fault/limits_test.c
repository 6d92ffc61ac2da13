/* Ten times each limit that only a C program can reach, in 512 MiB of address space. The others
 * are tried through `oa`, in cli/test_limits_*.py. */
#include "base/buffer.h"
#include "base/log.h"
#include "support/exports.h"
#include "support/stores.h"
#include "telemetry/export/exporter.h"
#include "telemetry/sink.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define CAP_BYTES (512 * MIB)
#define CAP_SECONDS 60

/* A sanitizer needs more address space than the cap. */
static void cap_memory(size_t bytes) {
    struct rlimit limit = {bytes, 2 * CAP_BYTES};
    if (!OA_SANITIZED)
        assert_int_equal(setrlimit(RLIMIT_AS, &limit), 0);
}

static size_t mapped_bytes(void) {
    OA__BUFFER(pages);
    assert_ok(oa__buffer_read_file(&pages, "/proc/self/statm", MIB, ERR));
    return strtoul(pages.bytes, NULL, 10) * (size_t)getpagesize();
}

static const char *repeated(oa__buffer *text, char byte, size_t count) {
    memset(oa__buffer_extend(text, count), byte, count);
    return oa__buffer_text(text);
}

static void json_is_read_whole_or_not_at_all(void **state) {
    const size_t length = 4 * MIB;
    OA__BUFFER(text);
    oa__buffer_append_string(&text, "[\"");
    repeated(&text, 'a', length);
    oa__buffer_append_string(&text, "\", 1]");
    size_t refusals = 0;
    for (size_t room = 0; room <= 8 * length; room += length / 4) {
        OA_AUTO(oa_value) list = NULL;
        cap_memory(mapped_bytes() + room);
        oa_status status = oa_value_parse_json(text.bytes, text.length, &list, NULL);
        cap_memory(CAP_BYTES);
        refusals += status == OA_ERR_NOMEM;
        if (status == OA_ERR_NOMEM)
            continue;
        assert_int_equal(oa_value_count(list), 2);
        assert_int_equal(oa_value_count(oa_value_at(list, 0)), length);
    }
    assert_in_range(refusals, OA_SANITIZED ? 0 : 4, 31);
}

static void json_is_refused_by_its_length_alone(void **state) {
    OA_AUTO(oa_value) value = NULL;
    assert_fails(oa_value_parse_json("[0, 0", MIB * 20 * 1024, &value, ERR), OA_ERR_LIMIT, NULL,
                 "2147483646 bytes");
}

static void a_value_cannot_be_built_too_deep(void **state) {
    OA_AUTO(oa_value) value = oa_value_new_list();
    int depth = 1;
    for (; depth < 10 * OA_VALUE_MAX_DEPTH; depth++) {
        OA_AUTO(oa_value) inner = OA_MOVE(value);
        if (oa_value_append(&value, inner, ERR))
            break;
    }
    assert_int_equal(depth, OA_VALUE_MAX_DEPTH);
    assert_error(*ERR, OA_ERR_LIMIT, NULL, "512");
}

static void text_stops_at_its_limit(void **state) {
    OA__BUFFER(endless);
    assert_null(oa__buffer_extend(&endless, 10 * OA__BUFFER_MAX_BYTES));
    assert_fails(oa__buffer_check(&endless, ERR), OA_ERR_LIMIT, NULL, "2147483648 bytes");
    OA__BUFFER(text);
    text.max_bytes = 200;
    for (int i = 0; i < 2000; i++)
        oa__buffer_append_byte(&text, 'a');
    assert_int_equal(text.length, 200);
    assert_fails(oa__buffer_check(&text, ERR), OA_ERR_LIMIT, NULL, "200 bytes");
}

static void a_log_line_is_cut(void **state) {
    OA__BUFFER(text);
    start_logging();
    oa__log(OA_LOG_WARNING, "%s", repeated(&text, 'a', 20470));
    assert_int_equal(strspn(stop_logging(), "a"), 2047);
}

static void a_store_refuses_long_names(void **state) {
    OA__BUFFER(text);
    const char *name = repeated(&text, 'a', (size_t)10 * OA_STORE_MAX_KEY_BYTES);
    OA_AUTO(oa_value) documents = oa_value_pack("{s:i}", name, 1);
    OA_AUTO(oa_value) found = NULL;
    OA_AUTO(oa_store) store = open_store(temp_path("runs.db"), NULL);
    assert_fails(save_record(store, name, name, 0, OA_SAVE_STEP, "{}"), OA_ERR_INVALID, NULL,
                 "1024");
    assert_fails(oa_store_put(store, "c", documents, NULL, ERR), OA_ERR_INVALID, NULL, "1024");
    assert_fails(oa_store_get(store, name, "k", &found, ERR), OA_ERR_INVALID, NULL, "1024");
}

/* Its parts are shared, so it is small in memory and 5 GiB as JSON. */
static void a_store_refuses_a_huge_document(void **state) {
    if (OA_SANITIZED)
        skip();
    OA__BUFFER(text);
    OA_AUTO(oa_value) part = oa_value_new_string(repeated(&text, 'a', MIB));
    OA_AUTO(oa_value) list = NULL;
    for (int i = 0; i < 5120; i++)
        assert_ok(oa_value_append(&list, part, ERR));
    OA_AUTO(oa_value) documents = oa_value_pack("{s:v}", "k", list);
    OA_AUTO(oa_value) found = NULL;
    OA_AUTO(oa_store) store = open_store(temp_path("runs.db"), NULL);
    assert_fails(oa_store_put(store, "c", documents, NULL, ERR), OA_ERR_NOMEM, NULL, NULL);
    cap_memory(2 * CAP_BYTES); /* the limit is as large as the cap */
    assert_fails(oa_store_put(store, "c", documents, NULL, ERR), OA_ERR_LIMIT, NULL, "512 MiB");
    cap_memory(CAP_BYTES);
    assert_ok(oa_store_get(store, "c", "k", &found, ERR));
    assert_null(found);
}

static void unsent_spans_are_dropped_and_counted(void **state) {
    const size_t span_bytes = 32768;
    const size_t room = OA__EXPORT_DEFAULT_QUEUE_BYTES / span_bytes;
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    mock_server_queue(server, &(mock_reply){.ending = MOCK_SILENCE});
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){.timeout_ms = PATIENT_MS});
    for (size_t i = 0; i < 10 * room; i++)
        give_text_span(sink, span_bytes);
    assert_in_range(span_count(sink, "pending"), room * 9 / 10, room);
    assert_int_equal(span_count(sink, "pending") + span_count(sink, "lost"), 10 * room);
}

static void a_large_batch_is_split(void **state) {
    OA_AUTO(mock_server) server = collector_new(NULL);
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){0});
    for (int i = 0; i < 200; i++)
        give_text_span(sink, 50000);
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    assert_int_equal(span_count(sink, "sent"), 200);
    for (size_t i = 0; i < mock_server_count(server); i++)
        assert_in_range(mock_server_request(server, i)->body_length, 1,
                        OA__EXPORT_DEFAULT_BATCH_BYTES);
}

static void series_past_the_limit_share_one(void **state) {
    static const oa_instrument counter = {"calls", "1", "", .kind = OA_INSTRUMENT_COUNTER};
    OA_AUTO(mock_server) server = collector_new(NULL);
    OA_AUTO(oa_sink) sink = json_exporter(server, (oa_exporter_options){0});
    const oa_sink_backend *backend = oa__sink_backend(sink);
    for (int i = 0; i < 10 * OA__METER_MAX_SERIES; i++) {
        oa_attribute dimension = {"id", 2, {.kind = OA_KIND_INT, .integer = i}};
        assert_ok(
            backend->measure(&(oa_measurement){&counter, 1, 1, &dimension, 1}, backend->data, ERR));
    }
    assert_ok(oa_sink_flush(sink, PATIENT_MS, ERR));
    OA_AUTO(oa_value) metrics = exported_items(mock_server_request(server, 0));
    const oa_value *points =
        oa_value_get(oa_value_get(oa_value_at(metrics, 0), "sum"), "dataPoints");
    assert_int_equal(oa_value_count(points), OA__METER_MAX_SERIES + 1);
    const oa_value *last = oa_value_at(points, OA__METER_MAX_SERIES);
    assert_json(exported_attribute(last, "otel.metric.overflow"), "{'boolValue': true}");
    assert_json(oa_value_get(last, "asInt"), "'18000'");
}

int main(void) {
    /* Fixed, so that a large block that is freed gives its address space back. */
    mallopt(M_MMAP_THRESHOLD, (int)MIB);
    cap_memory(CAP_BYTES);
    if (!OA_SANITIZED)
        setrlimit(RLIMIT_CPU, &(struct rlimit){CAP_SECONDS, CAP_SECONDS});
    return RUN_TESTS(
        TEST(json_is_read_whole_or_not_at_all), TEST(json_is_refused_by_its_length_alone),
        TEST(a_value_cannot_be_built_too_deep), TEST(text_stops_at_its_limit),
        TEST(a_log_line_is_cut), TEST(a_store_refuses_long_names),
        TEST(a_store_refuses_a_huge_document), TEST(unsent_spans_are_dropped_and_counted),
        TEST(a_large_batch_is_split), TEST(series_past_the_limit_share_one));
}
