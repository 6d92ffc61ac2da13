/* What is masked in an error's text while payloads are withheld, and what is kept. */
#include "support/harness.h"
#include "support/recorder.h"

#include "base/buffer.h"
#include "base/memory.h"

#define TOOL "openarmature.tool.call"
#define INVOCATION "openarmature.invocation"
#define LETTER "Dear Dr. Müller,\n\tmy \"card\" is in C:\\new 😀 and I can't find it"

typedef struct quotation {
    const char *source, *text, *expected;
} quotation;

static const char *exception_text(const recorder *seen, const char *span, size_t index) {
    const oa_value *events = oa_value_get(recorded_span(seen, span, index), "events");
    return oa_value_string(span_attribute(oa_value_at(events, 0), "exception.message"));
}

static void fail_in_call(oa_step *step, const oa_value *arguments, const char *text,
                         oa_error **err) {
    OA_AUTO(oa_tool_call) call = oa_tool_call_begin(step, "find", NULL, arguments);
    assert_int_equal(oa_fail_with(err, OA_ERR_FAILED, &(oa_error_options){.message = text}, "no"),
                     OA_ERR_FAILED);
    oa_tool_call_end(call, NULL, *err);
}

static oa_status fail_quoting(oa_step *step, oa_error **err) {
    const quotation *given = oa_step_data(step);
    OA_AUTO(oa_value) arguments = oa_value_pack("{s:s}", "order_id", given->source);
    fail_in_call(step, arguments, given->text, err);
    return OA_ERR_FAILED;
}

static recorder *failed_run(oa_graph *graph, const char *input, const oa_otel_options *options) {
    recorder *seen = recorder_new();
    observe_otel(graph, seen->sink, options);
    assert_int_not_equal(run_and_drain(graph, input, NULL), OA_OK);
    oa_graph_free(graph);
    return seen;
}

static void assert_sent_as(quotation given, const oa_otel_options *options) {
    OA_AUTO(recorder) seen = failed_run(one_node_graph(fail_quoting, &given), NULL, options);
    assert_string_equal(exception_text(seen, TOOL, 0), given.expected);
    assert_string_equal(exception_text(seen, "work", 0), given.expected);
    assert_string_equal(exception_text(seen, INVOCATION, 0), given.expected);
}

static void a_quotation_is_masked_however_it_is_escaped(void **state) {
    static const char *const spellings[] = {
        LETTER,
        "Dear Dr. Müller,\\n\\tmy \\\"card\\\" is in C:\\\\new 😀 and I can't find it",
        "Dear Dr. M\\u00fcller,\\n\\tmy \\\"card\\\" is in C:\\\\new \\ud83d\\ude00 and I can't "
        "find it",
        "Dear Dr. M\\\\u00FCller,\\\\n\\\\tmy \\\\\\\"card\\\\\\\" is in C:\\\\\\\\new "
        "\\\\ud83d\\\\ude00 and I can't find it",
        "Dear Dr. M\\xfcller,\\n\\tmy \"card\" is in C:\\\\new \\U0001f600 and I can\\'t find it",
        "Dear Dr. M\\xc3\\xbcller,\\n\\tmy \"card\" is in C:\\\\new \\xf0\\x9f\\x98\\x80 and I "
        "can\\'t find it",
        "Dear Dr. M\\303\\274ller,\\n\\tmy \\\"card\\\" is in C:\\\\new \\u{1f600} and I can't "
        "find it",
        "Dear Dr. M&#252;ller, my &quot;card&quot; is in C:\\new &#x1F600; and I can&#39;t find it",
        "Dear%20Dr.%20M%C3%BCller%2C%0A%09my%20%22card%22%20is%20in",
        "DEAR DR MÜLLER my  card\r\n is in",
    };
    for (size_t i = 0; i < OA__COUNT(spellings); i++) {
        OA__AUTO(char) text = oa__format("Invalid input: %s (code 7)", spellings[i]);
        assert_sent_as((quotation){LETTER, text, "Invalid input: [masked] (code 7)"}, NULL);
    }
}

static void short_and_cut_quotations_are_masked(void **state) {
    static const char note[] =
        "Patient Ann Lee (ann@x.org, 123-45-6789) has had diabetes for years";
    static const quotation cases[] = {
        {"hi", "cannot answer hi today", "cannot answer [masked] today"},
        {note, "bad: Patient An... (cut)", "bad: [masked]... (cut)"},
        {note, "bad: Patient Ann L", "bad: [masked]"},
        {note, "value='Patient A...tes for years', type=str", "value='[masked]', type=str"},
        {note, "near \"has had diab…\" at 3", "near \"[masked]…\" at 3"},
        {note, "the word 'diabetes' is flagged", "the word '[masked]' is flagged"},
        {note, "found 123-45-6789 and ann@x.org here", "found [masked] and [masked] here"},
        {note, "has had diabetes for your plan is refused", "[masked] your plan is refused"},
        {"我的身份证在抽屉里面请帮我找", "无效输入: 身份证在抽屉里 太长",
         "无效输入: [masked] 太长"},
        {"{\"name\": \"Bob\", \"age\": 41}", "Bob is not 41 here", "[masked] is not [masked] here"},
    };
    for (size_t i = 0; i < OA__COUNT(cases); i++)
        assert_sent_as(cases[i], NULL);
}

static void the_words_of_the_error_itself_are_kept(void **state) {
    static const char prose[] =
        "The model is not a length of string. Please reduce it to 8 tokens.";
    static const char *const texts[] = {
        "This model's maximum context length is 8192 tokens. Please reduce the length.",
        "'x' is not 'y'",
        "/order_id: expected a string",
        "100% \\ &amp; \\u12 %zz \\ud83d \\x \\u{ &#99999999; \\",
        "",
    };
    for (size_t i = 0; i < OA__COUNT(texts); i++)
        assert_sent_as((quotation){prose, texts[i], texts[i]}, NULL);
}

static void the_bytes_of_an_image_are_masked(void **state) {
    OA__BUFFER(text);
    oa__buffer_append_string(&text, "bad url: data:image/png;base64,");
    for (int i = 0; i < 10; i++)
        oa__buffer_append_string(&text, "iVBORw0K+g/A");
    assert_sent_as((quotation){"", text.bytes, "bad url: data:image/png;base64,[masked]"}, NULL);
}

static void the_flags_choose_between_masked_and_verbatim(void **state) {
    quotation verbatim = {"hi", "bad: hi", "bad: hi"};
    assert_sent_as(verbatim, &(oa_otel_options){.disable_exception_message = OA_OFF});
    assert_sent_as(verbatim, &(oa_otel_options){.disable_provider_payload = OA_OFF});
    assert_sent_as((quotation){"hi", "bad: hi", "bad: [masked]"}, &(oa_otel_options){256});
}

static void a_text_of_ten_times_the_limit_is_cut_and_masked(void **state) {
    OA__BUFFER(text);
    while (text.length < 10 << 20)
        oa__buffer_append_string(&text, "................................................secret. ");
    OA__AUTO(char) expected = oa__format("%.48s[masked]. %.32s…[truncated, %zu bytes total]",
                                         text.bytes, text.bytes, text.length);
    assert_sent_as((quotation){"secret", text.bytes, expected}, NULL);
}

/* It reads the error, and fails with a new one that has no cause. */
static oa_status reword(oa_step *step, oa_error **err) {
    OA_AUTO(oa_error) failure = NULL;
    OA_AUTO(oa_value) arguments = oa_value_pack("{s:v}", "a", oa_step_get(step, "item"));
    fail_in_call(step, arguments, "unknown", &failure);
    return oa_fail(err, OA_ERR_FAILED, "no order for %s today",
                   oa_value_string(oa_step_get(step, "item")));
}

static void a_reworded_error_is_masked_on_every_enclosing_span(void **state) {
    OA_AUTO(oa_graph) inner = one_node_graph(reword, NULL);
    oa_builder *builder = oa_builder_new("outer");
    add_fan_out(builder, inner, (oa_fan_out_options){.concurrency = 1});
    chain(builder, "each", NULL);
    OA_AUTO(recorder) seen = failed_run(compiled(builder), "{'items': ['Ann Lee']}", NULL);
    assert_non_null(strstr(exception_text(seen, "work", 0), "no order for [masked] today"));
    assert_non_null(strstr(exception_text(seen, "each", 0), "no order for [masked] today"));
    assert_non_null(strstr(exception_text(seen, "each", 1), "no order for [masked] today"));
    assert_non_null(strstr(exception_text(seen, INVOCATION, 0), "no order for [masked] today"));
}

static oa_status reject_result_and_state(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) result = json("{'owner': 'Bob'}");
    OA_AUTO(oa_tool_call) call = oa_tool_call_begin(step, "find", NULL, NULL);
    oa_tool_call_end(call, result, NULL);
    return oa_fail(err, OA_ERR_FAILED, "Bob is not Ann Lee");
}

static void a_nodes_own_error_quotes_neither_its_call_nor_the_state(void **state) {
    OA_AUTO(recorder) seen =
        failed_run(one_node_graph(reject_result_and_state, NULL), "{'item': 'Ann Lee'}", NULL);
    assert_string_equal(exception_text(seen, INVOCATION, 0),
                        "node \"work\" failed: [masked] is not [masked]");
}

static oa_status reject_before_the_node(oa_step *step, oa_error **err) {
    return oa_fail(err, OA_ERR_FAILED, "%s is banned", oa_value_string(oa_step_get(step, "item")));
}

static void a_middlewares_error_does_not_quote_what_an_earlier_node_wrote(void **state) {
    oa_builder *builder = one_node(write_update, "{\"item\": \"Ann Lee\"}");
    oa_builder_add_node(builder, "next", increment, NULL);
    wrap(builder, "next", oa_middleware_new(reject_before_the_node, NULL, NULL));
    chain(builder, "work", "next", NULL);
    OA_AUTO(oa_graph) inner = compiled(builder);
    builder = oa_builder_new("outer");
    oa_builder_add_subgraph(builder, "sub", inner, NULL);
    chain(builder, "sub", NULL);
    OA_AUTO(recorder) seen = failed_run(compiled(builder), NULL, NULL);
    assert_non_null(strstr(exception_text(seen, "sub", 0), "[masked] is banned"));
    assert_non_null(strstr(exception_text(seen, INVOCATION, 0), "[masked] is banned"));
}

int main(void) {
    return RUN_TESTS(
        TEST(a_quotation_is_masked_however_it_is_escaped),
        TEST(short_and_cut_quotations_are_masked), TEST(the_words_of_the_error_itself_are_kept),
        TEST(the_bytes_of_an_image_are_masked), TEST(the_flags_choose_between_masked_and_verbatim),
        TEST(a_text_of_ten_times_the_limit_is_cut_and_masked),
        TEST(a_reworded_error_is_masked_on_every_enclosing_span),
        TEST(a_nodes_own_error_quotes_neither_its_call_nor_the_state),
        TEST(a_middlewares_error_does_not_quote_what_an_earlier_node_wrote));
}
