/* Finds and reads the files that templates include, and keeps their text. parse_include.c and the
 * pipeline loader call it, while templates compile: a rendering reads no file. */
#include "template/template.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text_file.h"

#include <glob.h>
#include <string.h>

static oa_status read_text(oa__template_files *files, const char *name, oa_value **out,
                           oa_error **err) {
    OA_AUTO(oa_value) below = NULL;
    oa_status status = oa__find_file_below(files->folder, files->folder, name, &below, err);
    if (status == OA_ERR_NOT_FOUND) {
        *out = oa_value_new_null();
        return OA_OK;
    }
    OA_TRY(status);
    OA__AUTO(char) path = oa__format("%s/%s", files->folder, oa_value_string(below));
    OA_TRY(oa__made(path, err));
    OA__BUFFER(bytes);
    OA__BUFFER(text);
    OA_TRY(oa__buffer_read_file(&bytes, path, OA__TEMPLATE_MAX_SOURCE_BYTES, err));
    files->byte_count += bytes.length;
    if (files->byte_count > OA__TEMPLATE_MAX_INCLUDED_BYTES)
        return oa_fail(err, OA_ERR_LIMIT, "the included files come to more than %zu bytes",
                       OA__TEMPLATE_MAX_INCLUDED_BYTES);
    status = oa__text_of_file(oa__buffer_text(&bytes), bytes.length, &text, err);
    if (status != OA_OK)
        return oa_error_wrap(err, status, "%.120s", name);
    /* As Jinja does, and so that it does not matter whether an editor adds one. */
    if (text.length && text.bytes[text.length - 1] == '\n')
        oa__buffer_truncate(&text, text.length - 1);
    return oa__buffer_to_value(&text, out, err);
}

static void append_escaped(oa__buffer *out, const char *text, const char *special) {
    for (; *text; text++) {
        if (strchr(special, *text))
            oa__buffer_append_byte(out, '\\');
        oa__buffer_append_byte(out, *text);
    }
}

static oa_status list_matches(const char *folder, const char *pattern, oa_value **out,
                              oa_error **err) {
    OA__BUFFER(whole);
    append_escaped(&whole, folder, "\\[?*");
    oa__buffer_append_byte(&whole, '/');
    append_escaped(&whole, pattern, "\\[?");
    OA_TRY(oa__buffer_check(&whole, err));
    __attribute__((cleanup(globfree))) glob_t found = {0};
    if (glob(whole.bytes, GLOB_MARK, NULL, &found) == GLOB_NOSPACE)
        return oa__nomem(err);
    *out = oa_value_new_list();
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = found.gl_pathv[i] + strlen(folder) + 1;
        if (*name && name[strlen(name) - 1] != '/')
            OA_TRY(oa_value_append_take(out, OA_TEMP(oa_value_new_string(name)), err));
    }
    return OA_OK;
}

static oa_status add_entry(oa__template_files *files, const char *name, oa_error **err) {
    OA_AUTO(oa_value) entry = NULL;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = OA_OK;
    if (oa_value_count(files->found) >= OA__TEMPLATE_MAX_FILES)
        status = oa_fail(&failure, OA_ERR_LIMIT, "more than %d files are included",
                         OA__TEMPLATE_MAX_FILES);
    else if (strchr(name, '*'))
        status = list_matches(files->folder, name, &entry, &failure);
    else
        status = read_text(files, name, &entry, &failure);
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (status == OA_OK)
        return oa_value_set(&files->found, name, entry, err);
    return oa_value_set_take(&files->found, name,
                             OA_TEMP(oa_value_pack("{s:s}", "problem", oa_error_summary(failure))),
                             err);
}

oa_status oa__template_files_get(oa__template_files *files, const char *name, const oa_value **out,
                                 oa_error **err) {
    if (files->folder && !oa_value_get(files->found, name))
        OA_TRY(add_entry(files, name, err));
    *out = oa_value_get(files->found, name);
    const char *problem = oa_value_string(oa_value_get(*out, "problem"));
    return problem ? oa_fail(err, OA_ERR_INVALID, "%s", problem) : OA_OK;
}
