/* The truncation contract (observability §5.5.5, proposals 0119 and 0125), and the settings. */
#include "support/harness.h"
#include "support/recorder.h"

#include "base/buffer.h"
#include "base/text.h"

#define TOOL "openarmature.tool.call"
#define GRINNING_FACE "\xF0\x9F\x98\x80"

static oa_status fail_in_tool(oa_step *step, oa_error **err) {
    const oa__buffer *message = oa_step_data(step);
    OA_AUTO(oa_tool_call) call = oa_tool_call_begin(step, "find", NULL, NULL);
    oa_status status =
        oa_fail_with(err, OA_ERR_FAILED, &(oa_error_options){.message = message->bytes}, "no");
    oa_tool_call_end(call, NULL, *err);
    return status;
}

/* [Langfuse's error_message, its status message, OTel's exception message] */
static oa_value *exported_copies(oa__buffer *message, uint64_t langfuse_cap, uint64_t otel_cap) {
    OA_AUTO(recorder) langfuse = recorder_new();
    OA_AUTO(recorder) otel = recorder_new();
    OA_AUTO(oa_graph) graph = one_node_graph(fail_in_tool, message);
    observe_langfuse(graph, langfuse->sink,
                     &(oa_langfuse_options){langfuse_cap, .disable_provider_payload = OA_OFF});
    observe_otel(graph, otel->sink, &(oa_otel_options){otel_cap});
    assert_int_equal(run_and_drain(graph, NULL, NULL), OA_ERR_FAILED);
    const oa_value *observation = recorded_span(langfuse, TOOL, 0);
    OA_AUTO(oa_value) metadata = span_json(observation, "langfuse.observation.metadata");
    const oa_value *exception =
        oa_value_at(oa_value_get(recorded_span(otel, TOOL, 0), "events"), 0);
    return oa_value_pack("[v, v, v]", oa_value_get(metadata, "error_message"),
                         span_attribute(observation, "langfuse.observation.status_message"),
                         span_attribute(exception, "exception.message"));
}

static void repeat(oa__buffer *out, const char *text, size_t times) {
    while (times--)
        oa__buffer_append_string(out, text);
}

static void the_worked_example_of_0125_is_255_bytes(void **state) {
    OA__BUFFER(message);
    OA__BUFFER(expected);
    repeat(&message, GRINNING_FACE, 100);
    repeat(&expected, GRINNING_FACE, 56);
    repeat(&expected, "…[truncated, 400 bytes total]", 1);
    OA_AUTO(oa_value) copies = exported_copies(&message, 256, 0);
    assert_int_equal(oa_value_count(oa_value_at(copies, 0)), 255);
    assert_string_equal(oa_value_string(oa_value_at(copies, 0)), expected.bytes);
    assert_string_equal(oa_value_string(oa_value_at(copies, 1)), expected.bytes);
    assert_string_equal(oa_value_string(oa_value_at(copies, 2)), message.bytes);
}

/* The longest run of whole characters that leaves room for the marker, found from the front. */
static void assert_capped(const oa_value *sent, const oa__buffer *message, size_t cap) {
    OA__BUFFER(expected);
    OA__BUFFER(marker);
    size_t kept = message->length;
    if (message->length > cap) {
        oa__buffer_format(&marker, "\xE2\x80\xA6[truncated, %zu bytes total]", message->length);
        for (size_t next = 0; next + marker.length <= cap; oa__utf8_next(message->bytes, &next))
            kept = next;
    }
    oa__buffer_format(&expected, "%.*s%s", (int)kept, message->bytes, oa__buffer_text(&marker));
    assert_in_range(oa_value_count(sent), 0, cap);
    assert_string_equal(oa_value_string(sent), expected.bytes);
}

static void langfuse_cuts_any_error_text_at_its_own_cap_and_otel_none(void **state) {
    static const char *const characters[] = {"a", "\"", "é", "語", GRINNING_FACE};
    for (size_t round = 0; round < 600; round++) {
        size_t cap = 256 + random_below(900);
        size_t otel_cap = 256 + random_below(900);
        /* Half of the lengths lie close to the cap, and the rest cross 1,000. */
        size_t length = round % 2 ? cap - 5 + random_below(10) : 1 + random_below(2000);
        size_t width = random_below(6);
        OA__BUFFER(message);
        while (message.length < length)
            oa__buffer_append_string(&message, characters[width < 5 ? width : random_below(5)]);
        OA_AUTO(oa_value) copies = exported_copies(&message, cap, otel_cap);
        assert_capped(oa_value_at(copies, 0), &message, cap);
        assert_capped(oa_value_at(copies, 1), &message, cap);
        assert_string_equal(oa_value_string(oa_value_at(copies, 2)), message.bytes);
    }
}

static void the_default_cap_is_65536_bytes(void **state) {
    OA__BUFFER(message);
    repeat(&message, "x", 65537);
    OA_AUTO(oa_value) copies = exported_copies(&message, 0, 0);
    assert_capped(oa_value_at(copies, 0), &message, 65536);
    assert_string_equal(oa_value_string(oa_value_at(copies, 2)), message.bytes);
}

static void count_release(void *count) {
    ++*(int *)count;
}

static void a_cap_below_256_is_refused(void **state) {
    OA_AUTO(recorder) seen = recorder_new();
    oa_observer *observer = NULL;
    int released = 0;
    oa_langfuse_options options = {255, .data = &released, .free_data = count_release};
    assert_fails(oa_otel_observer_new(seen->sink, &(oa_otel_options){255}, &observer, ERR),
                 OA_ERR_INVALID, NULL, "at least 256");
    assert_fails(oa_langfuse_observer_new(seen->sink, &options, &observer, ERR), OA_ERR_INVALID,
                 NULL, "at least 256");
    assert_int_equal(released, 1);
    assert_fails(oa_otel_observer_new(NULL, NULL, &observer, ERR), OA_ERR_INVALID, NULL, "sink");
}

static void settings_are_read_under_their_specified_names(void **state) {
    OA_AUTO(oa_value) settings =
        json("{'disable_provider_payload': false, 'payload_byte_cap': 4096}");
    OA_AUTO(oa_value) channels = NULL;
    oa_langfuse_options options = {.disable_llm_spans = OA_ON};
    assert_ok(oa_langfuse_options_read(settings, &options, ERR));
    assert_ok(oa_langfuse_options_describe(&options, &channels, ERR));
    assert_json(oa_value_get(oa_value_at(channels, 0), "setting"), "'disable_llm_spans'");
    assert_json(
        oa_value_at(channels, 3),
        "{'channel': 'vectors', 'description': 'embeddings', "
        "'sent': true, 'masked': false, 'cap': 4096, 'setting': 'disable_provider_payload'}");
}

static void a_wrong_setting_is_named_and_changes_nothing(void **state) {
    static const char *const mistakes[][2] = {
        {"{'enable_metrics': true, 'disable_provider_payload': 'no'}", "must be true or false"},
        {"{'enable_metrics': true, 'payload_byte_cap': 0}", "at least 256"},
        {"{'enable_metrics': true, 'disable_state_payload': false}", "is not a setting"},
    };
    for (size_t i = 0; i < 3; i++) {
        OA_AUTO(oa_value) settings = json(mistakes[i][0]);
        oa_otel_options options = {0};
        assert_fails(oa_otel_options_read(settings, &options, ERR), OA_ERR_INVALID, NULL,
                     mistakes[i][1]);
        assert_true(oa_value_equal(oa_value_get(oa_error_fields(*ERR), "key"),
                                   oa_value_key_at(settings, 1)));
        assert_int_equal(options.enable_metrics, OA_DEFAULT);
    }
}

int main(void) {
    return RUN_TESTS(TEST(the_worked_example_of_0125_is_255_bytes),
                     TEST(langfuse_cuts_any_error_text_at_its_own_cap_and_otel_none),
                     TEST(the_default_cap_is_65536_bytes), TEST(a_cap_below_256_is_refused),
                     TEST(settings_are_read_under_their_specified_names),
                     TEST(a_wrong_setting_is_named_and_changes_nothing));
}
