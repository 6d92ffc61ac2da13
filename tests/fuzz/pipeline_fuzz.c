/* The input is YAML, which is then loaded as a pipeline file. It is never run. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

/* The file sees a folder and an environment of its own. */
static void prepare(void) {
    static const char part[] = "{\"type\": \"object\"}";
    static const char common[] = "models: {shared: {replies: [hello]}}";
    write_file("part.json", (fuzz_input){part, sizeof part - 1});
    write_file("common.yaml", (fuzz_input){common, sizeof common - 1});
    REQUIRE(clearenv() == 0 && setenv("N", "2", 1) == 0 &&
            setenv("LANGFUSE_PUBLIC_KEY", "p", 1) == 0 &&
            setenv("LANGFUSE_SECRET_KEY", "s", 1) == 0);
}

/* Many keys name a file that is read at loading, so no string may lead out of the folder. */
static bool names_outside_file(const oa_value *value) {
    const char *text = oa_value_string(value);
    if (text && (*text == '/' || strstr(text, "..") || (strchr(text, '$') && strpbrk(text, "/."))))
        return true;
    for (size_t i = 0; oa_value_at(value, i); i++)
        if (names_outside_file(oa_value_at(value, i)))
            return true;
    return false;
}

void fuzz(fuzz_input input) {
    OA_AUTO(oa_value) document = NULL;
    if (!accepted(oa_value_parse_yaml(input.bytes, input.length, &document, ERR)))
        return;
    require_round_trip(document);
    if (!oa_value_get(document, "nodes") || names_outside_file(document))
        return;
    static bool is_prepared;
    if (!is_prepared)
        prepare();
    is_prepared = true;
    const char *path = write_file("p.yaml", input);

    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    REQUIRE(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR) == OA_OK);
    oa_pipeline_options options = {.store = store, .allow_missing_functions = OA_ON};
    oa_status status = oa_pipeline_load(path, &options, &pipeline, ERR);
    REQUIRE(status == OA_OK || oa_value_int(oa_value_get(oa_error_fields(*ERR), "line")) > 0);
    accepted(status);
}
