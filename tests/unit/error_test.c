#include "support/harness.h"

#include "base/error.h"
#include "base/log.h"
#include "base/options.h"
#include "base/text.h"

static void carry(const char *carrier) {
    assert_int_equal(oa__fail_as(ERR, carrier, &(oa_error_options){.cause = *ERR}, "node: %s",
                                 oa_error_summary(*ERR)),
                     OA_ERR_FAILED);
}

static void wrapping_adds_a_fact_and_keeps_the_message_apart(void **state) {
    OA_AUTO(oa_value) fields = json("{'retry_after': 2}");
    oa_error_options options = {
        .category = "provider_rate_limit", .type = "busy", .message = "secret", .fields = fields};
    assert_fails(oa_fail_with(ERR, OA_ERR_IO, &options, "HTTP %d", 429), OA_ERR_IO, NULL, NULL);
    OA_AUTO(oa_error) original = oa_error_ref(*ERR);
    assert_int_equal(oa_error_wrap(ERR, OA_ERR_IO, "provider \"%s\"", "main"), OA_ERR_IO);
    assert_string_equal(oa_error_summary(*ERR), "provider \"main\": HTTP 429");
    assert_string_equal(oa_error_summary(original), "HTTP 429");
    assert_error(*ERR, OA_ERR_IO, "provider_rate_limit", NULL);
    assert_string_equal(oa_error_type(*ERR), "busy");
    assert_json(oa_error_message(*ERR), "'secret'");
    assert_ptr_equal(oa_error_fields(*ERR), fields);
    assert_true(oa_error_is_transient(*ERR));

    char printed[80] = "";
    FILE *stream = fmemopen(printed, sizeof printed, "w");
    oa_error_print(*ERR, stream);
    fclose(stream);
    assert_string_equal(printed, "provider \"main\": HTTP 429 (provider_rate_limit)\n");
}

static void a_summary_is_one_line_of_valid_text(void **state) {
    assert_fails(oa_fail(ERR, OA_ERR_FAILED, "%s", "a\nb\x1B[0m\xFF"), OA_ERR_FAILED, NULL,
                 "a b [0m\uFFFD");
}

static void the_category_gives_the_status(void **state) {
    assert_int_equal(oa__fail_as(NULL, "dangling_edge", NULL, "x"), OA_ERR_INVALID);
    assert_int_equal(oa__fail_as(NULL, "prompt_not_found", NULL, "x"), OA_ERR_NOT_FOUND);
    assert_int_equal(oa__fail_as(NULL, "checkpoint_save_failed", NULL, "x"), OA_ERR_IO);
    assert_fails(oa__fail_as(ERR, "mine", NULL, "x"), OA_ERR_FAILED, "mine", NULL);
    assert_false(oa_error_is_transient(*ERR));
    assert_fails(oa__fail_as(ERR, "node_timeout", NULL, "x"), OA_ERR_TIMEOUT, NULL, NULL);
    assert_true(oa_error_is_transient(*ERR));
    assert_fails(oa__fail_as(ERR, "node_timeout", &(oa_error_options){.transient = OA_OFF}, "x"),
                 OA_ERR_TIMEOUT, NULL, NULL);
    assert_false(oa_error_is_transient(*ERR));
}

static void transience_shows_through_one_carrier_and_the_category_through_all(void **state) {
    assert_fails(oa__fail_as(ERR, "provider_unavailable", &(oa_error_options){.message = "m"}, "x"),
                 OA_ERR_FAILED, NULL, NULL);
    const oa_error *origin = *ERR;
    carry("node_exception");
    assert_true(oa_error_is_transient(*ERR));
    carry("parallel_branches_branch_failed");
    assert_false(oa_error_is_transient(*ERR));
    assert_ptr_equal(oa_error_classify(*ERR), origin);
    assert_string_equal(oa_error_derived_category(*ERR), "provider_unavailable");
    size_t length = 0;
    assert_string_equal(oa__error_text(*ERR, &length), "m");
    assert_int_equal(length, 1);
}

static void with_no_category_the_innermost_carrier_names_the_failure(void **state) {
    assert_fails(oa_fail(ERR, OA_ERR_IO, "plain"), OA_ERR_IO, NULL, NULL);
    carry("node_exception");
    carry("parallel_branches_branch_failed");
    assert_string_equal(oa_error_summary(oa_error_classify(*ERR)), "plain");
    assert_string_equal(oa_error_derived_category(*ERR), "node_exception");
}

static void settling_makes_the_error_agree_with_the_status(void **state) {
    assert_fails(oa__error_settle(ERR, OA_ERR_CONFLICT), OA_ERR_CONFLICT, NULL, "conflict");
    assert_ok(oa__error_settle(ERR, OA_OK));
    assert_null(*ERR);
    assert_string_equal(oa_error_summary(NULL), "");
    assert_null(oa_error_derived_category(NULL));
}

static void options_may_be_older_or_newer_than_the_library(void **state) {
    uint32_t known[2] = {7, 7};
    assert_ok(OA__READ_OPTIONS(known, &(uint32_t){1}, sizeof(uint32_t), ERR));
    assert_true(known[0] == 1 && known[1] == 0);
    uint32_t newer[3] = {1, 2, 0};
    assert_ok(OA__READ_OPTIONS(known, newer, sizeof newer, ERR));
    newer[2] = 3;
    assert_fails(OA__READ_OPTIONS(known, newer, sizeof newer, ERR), OA_ERR_UNSUPPORTED, NULL, NULL);
}

static void keep_line(oa_log_level level, const char *text, void *lines) {
    oa__buffer_format(lines, "%d %s", level, text);
}

static void a_log_line_is_flat_and_cut_at_its_limit(void **state) {
    OA__BUFFER(lines);
    oa_set_log_handler(keep_line, &lines);
    oa__log(OA_LOG_WARNING, "lost\n%d", 3);
    assert_string_equal(lines.bytes, "13 lost 3");
    oa__buffer_truncate(&lines, 0);
    oa__log(OA_LOG_INFO, "%2046sé and more", "");
    oa_set_log_handler(NULL, NULL);
    oa__log(OA_LOG_INFO, "discarded");
    assert_int_equal(oa__utf8_valid_length(lines.bytes, lines.length), 2 + 2047);
    assert_int_equal(lines.length, 2 + 2047);
}

static void the_allocator_cannot_change_once_used(void **state) {
    oa_value_free(oa_value_new_string("anything"));
    assert_int_equal(oa_set_allocator(NULL, NULL), OA_ERR_CONFLICT);
}

int main(void) {
    return RUN_TESTS(TEST(wrapping_adds_a_fact_and_keeps_the_message_apart),
                     TEST(a_summary_is_one_line_of_valid_text), TEST(the_category_gives_the_status),
                     TEST(transience_shows_through_one_carrier_and_the_category_through_all),
                     TEST(with_no_category_the_innermost_carrier_names_the_failure),
                     TEST(settling_makes_the_error_agree_with_the_status),
                     TEST(options_may_be_older_or_newer_than_the_library),
                     TEST(a_log_line_is_flat_and_cut_at_its_limit),
                     TEST(the_allocator_cannot_change_once_used));
}
