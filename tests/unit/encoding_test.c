#include "support/harness.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void every_code_point_is_written_and_read(void **state) {
    OA__BUFFER(text);
    for (uint32_t point = 0; point <= 0x10FFFF; point++)
        oa__utf8_append(&text, point);
    assert_int_equal(oa__utf8_valid_length(text.bytes, text.length), text.length);
    assert_int_equal(oa__utf8_count(text.bytes, text.length), 0x110000);
    size_t at = 0;
    for (uint32_t point = 0; point <= 0x10FFFF; point++) {
        size_t start = at;
        bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
        assert_int_equal(oa__utf8_next(text.bytes, &at), is_surrogate ? 0xFFFD : point);
        assert_int_equal(oa__utf8_floor(text.bytes, text.length, at - 1), start);
    }
}

/* One replacement for each maximal subpart, as the Unicode Standard recommends in section 3.9. */
static void broken_utf8_is_replaced(void **state) {
    static const char broken[] = "\xC0\xAF|\xED\xA0\x80|\xF4\x90|\xE0\x9F|\xF0\x9F\x98|é\xE2\x82";
    OA__BUFFER(text);
    oa__utf8_repair(&text, broken, strlen(broken));
    assert_string_equal(text.bytes,
                        "\uFFFD\uFFFD|\uFFFD\uFFFD\uFFFD|\uFFFD\uFFFD|\uFFFD\uFFFD|\uFFFD|é\uFFFD");
}

/* Text is read in words, of which the last overlaps the one before it. */
static void a_broken_byte_is_found_at_any_place(void **state) {
    char text[150];
    for (size_t length = 1; length <= sizeof text; length++)
        for (size_t at = 0; at < length; at++) {
            memset(text, 'a', sizeof text);
            if (at % 3 == 2) {
                text[0] = '\xC3';
                text[1] = '\xA9';
            }
            assert_int_equal(oa__utf8_valid_length(text, length), length);
            text[at] = '\xFF';
            assert_int_equal(oa__utf8_valid_length(text, length), at);
        }
}

static void numbers_are_parsed_whole_or_not_at_all(void **state) {
    int64_t integer = 0;
    double number = 0;
    assert_true(oa__text_parse_int("+129", 3, &integer) && integer == 12);
    assert_true(oa__text_parse_float("-.5e19", 5, &number) && number == -5);
    static const char *const neither[] = {"",    "-",   " 1",  "1 ",   "0x10",
                                          "1,5", "inf", "nan", "1e999"};
    for (size_t i = 0; i < sizeof neither / sizeof *neither; i++) {
        assert_false(oa__text_parse_int(neither[i], strlen(neither[i]), &integer));
        assert_false(oa__text_parse_float(neither[i], strlen(neither[i]), &number));
    }
}

static void hex_base64_and_sha256_match_their_standards(void **state) {
    uint8_t digest[OA__SHA256_BYTES];
    char hex[2 * OA__SHA256_BYTES + 1];
    oa__sha256("abc", 3, digest);
    oa__hex_encode(digest, sizeof digest, hex);
    assert_string_equal(hex, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    uint8_t decoded[OA__SHA256_BYTES];
    assert_true(oa__hex_decode(hex, sizeof decoded, decoded));
    assert_memory_equal(decoded, digest, sizeof digest);
    assert_false(oa__hex_decode("AB", 1, decoded));
    assert_false(oa__hex_decode("", 1, decoded));
    OA__BUFFER(text);
    oa__base64_append(&text, "fooba", 5);
    assert_string_equal(text.bytes, "Zm9vYmE=");
}

static void a_file_is_read_whole_or_refused_by_name(void **state) {
    OA__BUFFER(text);
    const char *path = temp_file("a/b.txt", "hello");
    assert_ok(oa__buffer_read_file(&text, path, 5, ERR));
    assert_fails(oa__buffer_read_file(&text, path, 4, ERR), OA_ERR_LIMIT, NULL, "b.txt is larger");
    assert_fails(oa__buffer_read_file(&text, temp_path("c"), 9, ERR), OA_ERR_NOT_FOUND, NULL, "/c");
    assert_fails(oa__buffer_read_file(&text, temp_path("a"), 9, ERR), OA_ERR_IO, NULL, "directory");
    assert_string_equal(text.bytes, "hello");
}

static void uuids_are_version_4_and_differ_after_a_fork(void **state) {
    char ours[OA__UUID_SIZE];
    char theirs[OA__UUID_SIZE] = "";
    oa__uuid_format((uint8_t[16]){0x01, 0x23, [6] = 0xFF, [8] = 0xFF, [15] = 0xEF}, ours);
    assert_string_equal(ours, "01230000-0000-4f00-bf00-0000000000ef");
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    oa__uuid_new(ours);
    pid_t child = fork();
    oa__uuid_new(ours);
    if (child == 0)
        _exit(write(ends[1], ours, sizeof ours) < 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    close(ends[1]);
    assert_int_equal(read(ends[0], theirs, sizeof theirs), sizeof theirs);
    close(ends[0]);
    assert_string_not_equal(ours, theirs);
}

static int compare_draws(const void *left, const void *right) {
    return memcmp(left, right, sizeof(uint64_t));
}

static void id_bytes_do_not_repeat(void **state) {
    static uint64_t draws[50000];
    for (size_t i = 0; i < OA__COUNT(draws); i += 2)
        (i % 4 ? oa__random_bytes : oa__unique_bytes)(&draws[i], 2 * sizeof *draws);
    qsort(draws, OA__COUNT(draws), sizeof *draws, compare_draws);
    for (size_t i = 1; i < OA__COUNT(draws); i++)
        assert_int_not_equal(draws[i - 1], draws[i]);
}

static void unique_bytes_differ_after_a_fork(void **state) {
    uint64_t ours = 0;
    uint64_t theirs = 0;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    oa__unique_bytes(&ours, sizeof ours);
    pid_t child = fork();
    oa__unique_bytes(&ours, sizeof ours);
    if (child == 0)
        _exit(write(ends[1], &ours, sizeof ours) < 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    close(ends[1]);
    assert_int_equal(read(ends[0], &theirs, sizeof theirs), sizeof theirs);
    close(ends[0]);
    assert_int_not_equal(ours, theirs);
}

static uint64_t backoffs_seen(uint32_t attempt, uint64_t base_ms, uint64_t cap_ms) {
    uint64_t seen = 0;
    for (int i = 0; i < 2000; i++)
        seen |= UINT64_C(1) << oa__backoff_ms(attempt, base_ms, cap_ms);
    return seen;
}

static void backoff_covers_its_range_and_no_more(void **state) {
    assert_int_equal(backoffs_seen(2, 2, 60), 0x1FF);
    assert_int_equal(backoffs_seen(63, 2, 3), 0xF);
    assert_int_equal(backoffs_seen(UINT32_MAX, 1, 3), 0xF);
    assert_int_equal(backoffs_seen(70, 0, 3), 0x1);
}

int main(void) {
    return RUN_TESTS(
        TEST(every_code_point_is_written_and_read), TEST(broken_utf8_is_replaced),
        TEST(a_broken_byte_is_found_at_any_place), TEST(numbers_are_parsed_whole_or_not_at_all),
        TEST(hex_base64_and_sha256_match_their_standards),
        TEST(a_file_is_read_whole_or_refused_by_name),
        TEST(uuids_are_version_4_and_differ_after_a_fork), TEST(id_bytes_do_not_repeat),
        TEST(unique_bytes_differ_after_a_fork), TEST(backoff_covers_its_range_and_no_more));
}
