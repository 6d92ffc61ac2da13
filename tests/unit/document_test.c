/* The text of documents, and its chunks. */
#include "support/harness.h"

#include "document/document.h"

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

int main(void) {
    return RUN_TESTS(TEST(a_chunk_ends_at_the_strongest_boundary),
                     TEST(a_chunk_lies_on_one_page_and_overlaps_by_words));
}
