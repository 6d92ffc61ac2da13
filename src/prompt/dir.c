/* The prompt backend that reads files: ROOT/LABEL/NAME.j2 or, for the default label, ROOT/NAME.j2.
 * backend.c calls its fetch. A name may come from a run's data, so one that climbs out of ROOT is
 * not followed. */
#include "prompt/prompt.h"

#include "base/text_file.h"

#include <openarmature/sys/prompt_backend.h>

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

typedef oa_status (*parse_fn)(const char *text, size_t length, oa_value **out, oa_error **err);

/* So that a prompt and its hash are the same whichever editor saved it, this drops a byte order
 * mark, carriage returns before newlines, and the newlines at the end. */
static oa_status parse_text(const char *text, size_t length, oa_value **out, oa_error **err) {
    OA__BUFFER(clean);
    OA_TRY(oa__text_of_file(text, length, &clean, err));
    while (clean.length > 0 && clean.bytes[clean.length - 1] == '\n')
        oa__buffer_truncate(&clean, clean.length - 1);
    if (clean.length == 0)
        return oa_fail(err, OA_ERR_INVALID, "the file is empty");
    return oa__buffer_to_value(&clean, out, err);
}

/* Leaves `*out` NULL if there is no such file. */
static oa_status load(const char *stem, const char *suffix, parse_fn parse, oa_value **out,
                      oa_error **err) {
    OA__AUTO(char) path = oa__format("%s%s", stem, suffix);
    OA_TRY(oa__made(path, err));
    struct stat info;
    if (stat(path, &info) != 0 && (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG))
        return OA_OK;
    OA__BUFFER(text);
    OA_TRY(oa__buffer_read_file(&text, path, OA__PROMPT_MAX_BYTES, err));
    oa_status status = parse(oa__buffer_text(&text), text.length, out, err);
    return status == OA_OK ? OA_OK : oa_error_wrap(err, status, "%s", path);
}

/* The prompt's own file of settings, or else its entry in the folder's. */
static oa_status load_config(const char *root, const char *stem, const char *name, oa_value **out,
                             oa_error **err) {
    OA_TRY(load(stem, ".config.json", oa_value_parse_json, out, err));
    if (*out)
        return OA_OK;
    OA_AUTO(oa_value) all = NULL;
    OA_TRY(load(root, "/prompt_configs.json", oa_value_parse_json, &all, err));
    if (all && oa_value_kind(all) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "%s/prompt_configs.json must map names to settings",
                       root);
    *out = oa_value_ref(oa_value_get(all, name));
    return OA_OK;
}

/* Leaves `*record` NULL if no file has this stem. */
static oa_status load_prompt(const char *root, const char *stem, const char *name,
                             oa_value **record, oa_value **path, oa_error **err) {
    static const struct {
        const char *suffix, *field;
        parse_fn parse;
    } forms[] = {
        {".j2", "template", parse_text},
        {".txt", "template", parse_text},
        {".chat.yaml", "chat_template", oa_value_parse_yaml},
        {".chat.json", "chat_template", oa_value_parse_json},
    };
    for (size_t i = 0; i < OA__COUNT(forms); i++) {
        OA_AUTO(oa_value) content = NULL;
        OA_AUTO(oa_value) config = NULL;
        OA_TRY(load(stem, forms[i].suffix, forms[i].parse, &content, err));
        if (!content)
            continue;
        if (*record)
            return oa_fail(err, OA_ERR_INVALID, "%s%s is a second file for one prompt", stem,
                           forms[i].suffix);
        if (forms[i].parse != parse_text && oa_value_kind(content) != OA_KIND_LIST)
            return oa_fail(err, OA_ERR_INVALID, "%s%s must hold a list of messages", stem,
                           forms[i].suffix);
        OA_TRY(load_config(root, stem, name, &config, err));
        *record = oa_value_pack("{s:v, s:v?}", forms[i].field, content, "sampling", config);
        OA_TRY(oa__made(*record, err));
        OA__BUFFER(file);
        oa__buffer_format(&file, "%s%s", stem, forms[i].suffix);
        OA_TRY(oa__buffer_to_value(&file, path, err));
        OA_TRY(oa__prompt_add_includes(record, root, err));
    }
    return OA_OK;
}

/* Names and labels may come from a run's input, so neither may lead out of the folder. */
static bool climbs(const char *path) {
    for (const char *at = strstr(path, ".."); at; at = strstr(at + 1, ".."))
        if ((at == path || at[-1] == '/') && (!at[2] || at[2] == '/'))
            return true;
    return false;
}

oa_status oa__prompt_read_file(const char *root, const char *name, const char *label,
                               oa_value **record, oa_value **path, oa_error **err) {
    label = label ? label : OA__DEFAULT_LABEL;
    if (climbs(name) || climbs(label))
        return oa_fail(err, OA_ERR_NOT_FOUND, "a name or label cannot lead out of the folder");
    OA__AUTO(char) labelled = oa__format("%s/%s/%s", root, label, name);
    OA__AUTO(char) plain = oa__format("%s/%s", root, name);
    if (!labelled || !plain)
        return oa__nomem(err);
    bool is_default = strcmp(label, OA__DEFAULT_LABEL) == 0;
    OA_TRY(load_prompt(root, labelled, name, record, path, err));
    if (!*record && is_default)
        OA_TRY(load_prompt(root, plain, name, record, path, err));
    if (*record)
        return OA_OK;
    struct stat info;
    if (stat(root, &info) != 0 || !S_ISDIR(info.st_mode))
        return oa_fail(err, OA_ERR_IO, "there is no folder %s", root);
    return oa_fail(err, OA_ERR_NOT_FOUND, "there is no file %s.j2, .txt, .chat.yaml or .chat.json",
                   is_default ? plain : labelled);
}

static oa_status fetch(const char *name, const oa_prompt_fetch_options *options, void *root,
                       oa_value **record, oa_error **err) {
    OA_AUTO(oa_value) path = NULL;
    return oa__prompt_read_file(root, name, options->label, record, &path, err);
}

oa_status oa_prompt_backend_open_dir(const char *path, oa_prompt_backend **out, oa_error **err) {
    *out = NULL;
    if (!path || !*path)
        return oa_fail(err, OA_ERR_INVALID, "a folder of prompts needs a path");
    char *root = oa__strdup(path);
    OA_TRY(oa__made(root, err));
    return oa_prompt_backend_new(
        fetch, &(oa_prompt_backend_options){.name = "files", .data = root, .free_data = oa__free},
        out, err);
}
