/* What the fuzz targets share. A target is a file NAME_fuzz.c that defines fuzz(), with its seeds
 * and findings in seeds/NAME/. `make fuzz` links it with libFuzzer, and `make test` replays it. */
#ifndef OA_TESTS_FUZZ_H
#define OA_TESTS_FUZZ_H

#include <openarmature/openarmature.h>

typedef struct fuzz_input {
    const char *bytes; /* no NUL follows them */
    size_t length;
} fuzz_input;

void fuzz(fuzz_input input);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* Aborts, which is how a fuzzer learns of a finding. */
#define REQUIRE(condition) ((condition) ? (void)0 : report(#condition, __FILE__, __LINE__))
_Noreturn void report(const char *condition, const char *file, int line);

/* Whether a call that was given ERR succeeded. A failure must come with a one-line summary. */
#define ERR (&fuzz_error)
extern oa_error *fuzz_error;
bool accepted(oa_status status);

/* Each takes the first part off the input, and gives it without its separator. */
fuzz_input take_until(fuzz_input *input, char separator);
fuzz_input take_line(fuzz_input *input);
/* Reads any byte as one of ten choices. Past the end it is 0. */
size_t digit_at(fuzz_input line, size_t place);
/* NULL if it is not JSON. */
oa_value *parse_json(fuzz_input input);
/* Whatever can be made must come back the same from JSON. */
void require_round_trip(const oa_value *value);
/* Its bytes as a string, which has U+FFFD for each that is not UTF-8. */
oa_value *text_of(fuzz_input input);
/* Changes a deep value with a few bytes. Each line is `PATH=JSON`, and each byte of the path
 * chooses an item by its index, counted from '0'. What is not JSON removes the item. */
void apply_edits(oa_value **value, fuzz_input lines);

/* Files (files.c), in a folder that lasts as long as the process. A path lasts until the next call.
 */

const char *write_file(const char *name, fuzz_input contents);
/* A zip archive of the named parts, which the input has with a form feed between each and the next.
 * A fuzzer cannot guess an archive's checksums. An input that begins with "PK" is written as it is.
 */
const char *write_archive(const char *name, const char *const *part_names, fuzz_input parts);

#endif
