/* The input is YAML, which is then loaded as a pipeline file. It is never run. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[] = "/tmp/oa-fuzz-XXXXXX";
static char path[sizeof folder + sizeof "/p.yaml"];

static void remove_folder(void) {
    unlink(path);
    rmdir(folder);
}

/* The file sees a folder and an environment of its own. */
static void prepare(void) {
    REQUIRE(mkdtemp(folder) != NULL && atexit(remove_folder) == 0);
    snprintf(path, sizeof path, "%s/p.yaml", folder);
    REQUIRE(clearenv() == 0 && setenv("N", "2", 1) == 0 &&
            setenv("LANGFUSE_PUBLIC_KEY", "p", 1) == 0 &&
            setenv("LANGFUSE_SECRET_KEY", "s", 1) == 0);
}

/* `replies` is the one key whose file is read at loading. */
static bool names_outside_file(const oa_value *value) {
    const char *replies = oa_value_string(oa_value_get(value, "replies"));
    if (replies && strpbrk(replies, "/$"))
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
    if (!*path)
        prepare();
    unlink(path);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(input.bytes, 1, input.length, file) == input.length && !fclose(file));

    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    REQUIRE(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR) == OA_OK);
    oa_pipeline_options options = {.store = store, .allow_missing_functions = OA_ON};
    oa_status status = oa_pipeline_load(path, &options, &pipeline, ERR);
    REQUIRE(status == OA_OK || oa_value_int(oa_value_get(oa_error_fields(*ERR), "line")) > 0);
    accepted(status);
}
