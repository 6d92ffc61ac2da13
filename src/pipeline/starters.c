/* Writes a working pipeline to start from. Hosts and `oa init` call it. The build turns the files
 * of starters/ into the table that it includes. It writes all of a kind's files, or none. */
#include "base/error.h"
#include "base/format/json.h"
#include "pipeline/loader.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCHEMA_FILE "pipeline.schema.json"

/* In the order of their paths. Each text ends with a NUL. */
static const struct {
    const char *kind, *name;
    const unsigned char *text;
} starters[] = {
#include "starters.rows"
};

/* Gives a map from the name of each file to its text. */
static oa_status list_files(const char *kind, oa_value **files, oa_error **err) {
    OA_AUTO(oa_value) kinds = NULL;
    for (size_t i = 0; i < OA__COUNT(starters); i++) {
        OA_TRY(oa_value_set(&kinds, starters[i].kind, oa_value_new_null(), err));
        if (!strcmp(starters[i].kind, kind))
            OA_TRY(oa_value_set_take(files, starters[i].name,
                                     OA_TEMP(oa_value_new_string((const char *)starters[i].text)),
                                     err));
    }
    if (!*files)
        return oa__fail_unknown("kind", kind, kinds, err);
    OA_AUTO(oa_value) schema = NULL;
    OA_AUTO(oa_value) text = NULL;
    OA__BUFFER(json);
    OA_TRY(oa_pipeline_schema(&schema, err));
    oa__json_write(&json, schema, OA_JSON_INDENTED);
    oa__buffer_append_byte(&json, '\n');
    OA_TRY(oa__buffer_to_value(&json, &text, err));
    return oa_value_set(files, SCHEMA_FILE, text, err);
}

static oa_status make_folders(const char *folder, oa_error **err) {
    OA__AUTO(char) path = oa__format("%s/", folder);
    OA_TRY(oa__made(path, err));
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return oa_fail(err, OA_ERR_IO, "cannot make the folder %s: %s", path, strerror(errno));
        *slash = '/';
    }
    return OA_OK;
}

/* The mode "x" refuses whatever has the name already, even a link to nothing. */
static oa_status write_new_file(const char *path, const oa_value *text, oa_error **err) {
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST)
        return oa_fail(err, OA_ERR_CONFLICT,
                       "%s exists already, so nothing was written; choose another folder", path);
    if (!file)
        return oa_fail(err, OA_ERR_IO, "cannot write %s: %s", path, strerror(errno));
    bool is_written = fputs(oa_value_string(text), file) >= 0;
    if (fclose(file) == 0 && is_written)
        return OA_OK;
    oa_status status = oa_fail(err, OA_ERR_IO, "cannot write %s: %s", path, strerror(errno));
    unlink(path);
    return status;
}

static oa_status write_files(const oa_value *files, const oa_value *paths, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(files); i++) {
        oa_status status =
            write_new_file(oa_value_string(oa_value_at(paths, i)), oa_value_at(files, i), err);
        if (status == OA_OK)
            continue;
        while (i > 0)
            unlink(oa_value_string(oa_value_at(paths, --i)));
        return status;
    }
    return OA_OK;
}

oa_status oa_pipeline_init(const char *kind, const char *folder, oa_value **out, oa_error **err) {
    *out = NULL;
    if (!kind || !folder || !*folder)
        return oa_fail(err, OA_ERR_INVALID, "a new pipeline needs a kind and a folder");
    OA_AUTO(oa_value) files = NULL;
    OA_AUTO(oa_value) paths = NULL;
    OA_TRY(list_files(kind, &files, err));
    for (size_t i = 0; i < oa_value_count(files); i++) {
        OA__AUTO(char) path =
            oa__format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                       oa_value_string(oa_value_key_at(files, i)));
        OA_TRY(oa__made(path, err));
        OA_TRY(oa_value_append_take(&paths, OA_TEMP(oa_value_new_string(path)), err));
    }
    OA_TRY(make_folders(folder, err));
    OA_TRY(write_files(files, paths, err));
    *out = OA_MOVE(paths);
    return OA_OK;
}
