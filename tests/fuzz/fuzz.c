#include "fuzz.h"

#include "base/text.h"

#include <netdb.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>

oa_error *fuzz_error;

void report(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    if (fuzz_error)
        oa_error_print(fuzz_error, stderr);
    abort();
}

bool accepted(oa_status status) {
    if (status == OA_OK)
        return true;
    REQUIRE(fuzz_error != NULL && status != OA_ERR_NOMEM);
    const char *summary = oa_error_summary(fuzz_error);
    size_t length = strlen(summary);
    REQUIRE(length > 0 && oa__utf8_valid_length(summary, length) == length);
    REQUIRE(!strpbrk(summary, "\n\r\x1b"));
    oa_error_free(OA_MOVE(fuzz_error));
    return false;
}

fuzz_input take_until(fuzz_input *input, char separator) {
    const char *end = memchr(input->bytes, separator, input->length);
    fuzz_input line = {input->bytes, end ? (size_t)(end - input->bytes) : input->length};
    size_t taken = line.length + (end ? 1 : 0);
    *input = (fuzz_input){input->bytes + taken, input->length - taken};
    return line;
}

fuzz_input take_line(fuzz_input *input) {
    return take_until(input, '\n');
}

size_t digit_at(fuzz_input line, size_t place) {
    return place < line.length ? (size_t)(line.bytes[place] & 0x0F) % 10 : 0;
}

oa_value *parse_json(fuzz_input input) {
    oa_value *value = NULL;
    return accepted(oa_value_parse_json(input.bytes, input.length, &value, ERR)) ? value : NULL;
}

void require_round_trip(const oa_value *value) {
    OA_AUTO(oa_value) text = NULL;
    OA_AUTO(oa_value) again = NULL;
    REQUIRE(oa_value_to_json(value, 0, &text, ERR) == OA_OK);
    REQUIRE(oa_value_parse_json(oa_value_string(text), oa_value_count(text), &again, ERR) == OA_OK);
    REQUIRE(oa_value_equal(value, again));
}

oa_value *text_of(fuzz_input input) {
    oa_value *text = oa_value_new_text(input.bytes, input.length);
    REQUIRE(text != NULL);
    return text;
}

static void remove_item(oa_value **value, size_t index) {
    if (oa_value_kind(*value) == OA_KIND_MAP) {
        OA_AUTO(oa_value) key = oa_value_ref(oa_value_key_at(*value, index));
        REQUIRE(oa_value_remove(value, oa_value_string(key), ERR) == OA_OK);
        return;
    }
    OA_AUTO(oa_value) rest = oa_value_ref(*value);
    REQUIRE(!oa_value_slice(&rest, index + 1, oa_value_count(rest), ERR) &&
            !oa_value_slice(value, 0, index, ERR) && !oa_value_extend(value, rest, ERR));
}

static void edit(oa_value **value, fuzz_input path, const oa_value *replacement) {
    size_t index = (uint8_t)(*path.bytes - '0') % oa_value_count(*value);
    OA_AUTO(oa_value) item = oa_value_ref(oa_value_at(*value, index));
    if (path.length > 1 && oa_value_at(item, 0)) {
        edit(&item, (fuzz_input){path.bytes + 1, path.length - 1}, replacement);
        replacement = item;
    }
    if (replacement)
        accepted(oa_value_set_at(value, index, replacement, ERR));
    else
        remove_item(value, index);
}

void apply_edits(oa_value **value, fuzz_input lines) {
    while (lines.length && oa_value_at(*value, 0)) {
        fuzz_input line = take_line(&lines);
        fuzz_input path = take_until(&line, '=');
        OA_AUTO(oa_value) replacement = parse_json(line);
        if (path.length)
            edit(value, path, replacement);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    fuzz((fuzz_input){(const char *)bytes, length});
    return 0;
}

/* No input may reach a network or start or signal a process. These stand in for the C library's
 * functions, so one that tries is a finding. */
#define FORBID(function, parameters)                                 \
    __attribute__((visibility("default"))) int function parameters { \
        report("the ban on " #function, __FILE__, __LINE__);         \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
FORBID(connect, (int socket, __CONST_SOCKADDR_ARG address, socklen_t length))
FORBID(getaddrinfo,
       (const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **out))
FORBID(kill, (pid_t process, int number))
FORBID(posix_spawn,
       (pid_t * pid, const char *path, const posix_spawn_file_actions_t *actions,
        const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]))
FORBID(posix_spawnp,
       (pid_t * pid, const char *path, const posix_spawn_file_actions_t *actions,
        const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]))
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
