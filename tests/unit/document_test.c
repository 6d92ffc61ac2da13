/* Chunks, and files in the C API. tests/cli has the formats, the wires and the store. */
#include "support/harness.h"

#include "base/text.h"
#include "document/document.h"

#include <openarmature/openarmature.h>

static void assert_chunks(const char *text, size_t size, size_t overlap, const char *expected) {
    OA_AUTO(oa_value) value = oa_value_new_string(text);
    OA_AUTO(oa_value) chunks = NULL;
    assert_ok(oa__document_chunks(value, size, overlap, &chunks, ERR));
    assert_json(chunks, expected);
}

static void a_chunk_ends_at_the_strongest_boundary(void **state) {
    assert_chunks("One two three.\n\nFour. Five six seven eight", 24, 0,
                  "[{'text': 'One two three.', 'page': null},"
                  " {'text': 'Four. Five six seven', 'page': null},"
                  " {'text': 'eight', 'page': null}]");
    assert_chunks("一二三四。五六七八九十", 6, 0,
                  "[{'text': '一二三四。', 'page': null}, {'text': '五六七八九十', 'page': null}]");
}

static void a_chunk_lies_on_one_page_and_overlaps_by_words(void **state) {
    assert_chunks("aa bb cc dd\f \n\fee\f", 8, 3,
                  "[{'text': 'aa bb cc', 'page': 1}, {'text': 'cc dd', 'page': 1},"
                  " {'text': 'ee', 'page': 3}]");
    assert_chunks("abcdefg", 4, 1,
                  "[{'text': 'abcd', 'page': null}, {'text': 'defg', 'page': null}]");
    assert_chunks("ab          cd", 4, 3,
                  "[{'text': 'ab', 'page': null}, {'text': 'cd', 'page': null}]");
}

static void chunks_lose_nothing_and_keep_their_size(void **state) {
    static const char *const pieces[] = {"a", "é", "。", " ", " ", ".", "\n", "\f"};
    for (size_t round = 0; round < 300; round++) {
        OA__BUFFER(text);
        OA__BUFFER(letters);
        OA__BUFFER(found);
        for (size_t i = random_below(60); i > 0; i--) {
            const char *piece = pieces[random_below(sizeof pieces / sizeof *pieces)];
            oa__buffer_append_string(&text, piece);
            oa__buffer_append_string(&letters, strchr(" \n\f", *piece) ? "" : piece);
        }
        size_t size = 1 + random_below(12);
        size_t overlap = round % 2 ? random_below(size) : 0;
        OA_AUTO(oa_value) value = oa_value_new_string(oa__buffer_text(&text));
        OA_AUTO(oa_value) chunks = NULL;
        assert_ok(oa__document_chunks(value, size, overlap, &chunks, ERR));
        for (size_t i = 0; i < oa_value_count(chunks); i++) {
            const char *chunk = oa_value_string(oa_value_get(oa_value_at(chunks, i), "text"));
            assert_in_range(oa__utf8_count(chunk, strlen(chunk)), 1, size);
            assert_contains(oa__buffer_text(&text), chunk);
            for (; *chunk; chunk++)
                oa__buffer_append(&found, chunk, !strchr(" \n", *chunk));
        }
        if (overlap == 0)
            assert_string_equal(oa__buffer_text(&found), oa__buffer_text(&letters));
        assert_true(found.length >= letters.length);
    }
}

static oa_status read_doc(oa_step *step, oa_error **err) {
    const oa_value *doc = oa_value_get(oa_step_state(step), "doc");
    char bytes[64] = "";
    OA_AUTO(oa_value) text = NULL;
    OA_TRY(oa_file_text(step, doc, &text, err));
    FILE *stream = fmemopen(bytes, sizeof bytes, "w");
    oa_status status = oa_file_write(step, doc, stream, err);
    fclose(stream);
    OA_TRY(status);
    oa_value *out = oa_value_pack("[v, s]", text, bytes);
    return oa_step_write_take(step, "out", &out, err);
}

static oa_graph *reading_graph(void) {
    oa_builder *builder = oa_builder_new("reading");
    oa_builder_add_field(builder, "doc", "file", NULL);
    oa_builder_add_field(builder, "out", "any", &(oa_field_options){.default_json = "null"});
    oa_builder_add_node(builder, "read", read_doc, NULL);
    oa_builder_add_end_edge(builder, "read");
    oa_builder_set_entry(builder, "read");
    oa_graph *graph = NULL;
    assert_ok(oa_builder_compile(builder, &graph, ERR));
    oa_builder_free(builder);
    return graph;
}

static void a_path_is_refused_unless_the_host_allows_it(void **state) {
    OA_AUTO(oa_graph) graph = reading_graph();
    OA_AUTO(oa_value) input = oa_value_pack("{s:s}", "doc", temp_file("a.txt", "ab\r\ncd"));
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_ok(oa_graph_check_input(graph, input, ERR));
    assert_int_not_equal(oa_graph_invoke(graph, input, NULL, &outcome, ERR), OA_OK);
    assert_contains(oa_error_summary(*ERR), "and not as a path");
    assert_ok(oa_graph_invoke(graph, input, &(oa_invoke_options){.allow_file_paths = OA_ON},
                              &outcome, ERR));
    assert_json(oa_value_get(oa_outcome_state(outcome), "out"), "['ab\\ncd', 'ab\\r\\ncd']");

    OA_AUTO(oa_value) text = NULL;
    assert_fails(oa_file_text(NULL, oa_value_get(oa_outcome_state(outcome), "doc"), &text, ERR),
                 OA_ERR_INVALID, NULL, "was not given it");
    assert_string_equal(oa_error_type(*ERR), "file_not_given");
}

static oa_status upload_scenario(void *graph, oa_error **err) {
    OA_AUTO(oa_value) input = json("{'doc': 'data:text/html;base64,PHA+\\nYSZhbXA7Yg'}");
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_TRY(oa_graph_invoke(graph, input, NULL, &outcome, err));
    assert_json(oa_value_get(oa_outcome_state(outcome), "out"), "['a&b', '<p>a&amp;b']");
    return OA_OK;
}

static void an_upload_survives_failed_allocations(void **state) {
    OA_AUTO(oa_graph) graph = reading_graph();
    sweep_allocations(upload_scenario, graph);
}

int main(void) {
    return RUN_TESTS(TEST(a_chunk_ends_at_the_strongest_boundary),
                     TEST(a_chunk_lies_on_one_page_and_overlaps_by_words),
                     TEST(chunks_lose_nothing_and_keep_their_size),
                     TEST(a_path_is_refused_unless_the_host_allows_it),
                     TEST(an_upload_survives_failed_allocations));
}
