/* Runs the draft 2020-12 files of github.com/json-schema-org/JSON-Schema-Test-Suite. */
#include "base/buffer.h"
#include "base/memory.h"
#include "schema/schema.h"

#include <glob.h>
#include <string.h>

#define MAX_FILE_BYTES ((size_t)16 << 20)

/* The groups whose references leave the document. Each must be refused for that reason. */
static const char *const exceptions[] = {"remote ref, containing refs itself"};

static struct { size_t passed, failed, excepted; } totals;

static const char *description(const oa_value *item) {
    return oa_value_string(oa_value_get(item, "description"));
}

static bool is_exception(const oa_value *group, const oa_error *refusal) {
    for (size_t i = 0; i < OA__COUNT(exceptions); i++)
        if (strcmp(description(group), exceptions[i]) == 0)
            return strstr(oa_error_summary(refusal), "leaves the document") != NULL;
    return false;
}

static void run_test(const char *path, const oa_value *group, const oa__schema *schema,
                     const oa_value *test) {
    OA_AUTO(oa_error) err = NULL;
    oa_status expected = oa_value_bool(oa_value_get(test, "valid")) ? OA_OK : OA_ERR_INVALID;
    if (oa__schema_validate(schema, oa_value_get(test, "data"), &err) == expected) {
        totals.passed++;
        return;
    }
    totals.failed++;
    printf("FAIL %s: %s: %s: %s\n", path, description(group), description(test),
           err ? oa_error_summary(err) : "accepted");
}

static void run_group(const char *path, const oa_value *group) {
    const oa_value *tests = oa_value_get(group, "tests");
    OA_AUTO(oa__schema) schema = NULL;
    OA_AUTO(oa_error) err = NULL;
    if (oa__schema_compile(oa_value_get(group, "schema"), &schema, &err) != OA_OK) {
        bool excepted = is_exception(group, err);
        *(excepted ? &totals.excepted : &totals.failed) += oa_value_count(tests);
        printf("%s %s: %s: %s\n", excepted ? "exception" : "FAIL", path, description(group),
               oa_error_summary(err));
        return;
    }
    for (size_t i = 0; i < oa_value_count(tests); i++)
        run_test(path, group, schema, oa_value_at(tests, i));
}

static void run_file(const char *path) {
    OA__BUFFER(text);
    OA_AUTO(oa_value) groups = NULL;
    OA_AUTO(oa_error) err = NULL;
    if (oa__buffer_read_file(&text, path, MAX_FILE_BYTES, &err) ||
        oa_value_parse_json(oa__buffer_text(&text), text.length, &groups, &err)) {
        printf("FAIL %s: %s\n", path, oa_error_summary(err));
        totals.failed++;
    }
    for (size_t i = 0; i < oa_value_count(groups); i++)
        run_group(strrchr(path, '/') + 1, oa_value_at(groups, i));
}

int main(int argc, char **argv) {
    OA__AUTO(char) pattern = argc == 2 ? oa__format("%s/*.json", argv[1]) : NULL;
    glob_t files;
    if (!pattern || glob(pattern, 0, NULL, &files) != 0) {
        fputs("usage: schema_suite FOLDER, which holds the suite's .json files\n", stderr);
        return 2;
    }
    for (size_t i = 0; i < files.gl_pathc; i++)
        run_file(files.gl_pathv[i]);
    globfree(&files);
    printf("json-schema-suite: %zu passed, %zu failed, %zu excepted\n", totals.passed,
           totals.failed, totals.excepted);
    return totals.failed > 0 || totals.passed == 0;
}
