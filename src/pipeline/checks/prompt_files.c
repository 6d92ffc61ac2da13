/* Checks a prompt file against the names that its node will give it. chat.c calls it for a prompt
 * whose name and label are constant. It reads only the file's first folder of prompts, so loading
 * still sends nothing. */
#include "pipeline/checks/checks.h"

#include "base/error.h"
#include "base/value/builders.h"
#include "pipeline/templated.h"
#include "prompt/prompt.h"

typedef struct prompt_file {
    const oa__loader *loader;
    const oa_value *record;
    const char *path;
    const oa_value *known;  /* its keys are the names; NULL if only a run can tell */
    const oa_value *answer; /* the node's `into`, which may stand in single braces */
} prompt_file;

/* `item` is NULL if the template is the whole file. */
static oa_status blame(const prompt_file *file, oa__item *item, const oa_value *where,
                       oa_status status, oa_error **err) {
    const char *included = oa_value_string(oa_value_get(where, "file"));
    if (item && !included)
        return oa__locate_error_in(file->loader, item, where, status, err);
    OA__AUTO(char) name = included ? oa__format("%s/%s", file->loader->prompt_folder, included)
                                   : oa__strdup(file->path);
    OA_TRY(oa__made(name, err));
    return oa__locate_error_at(&(oa__yaml_source){.name = name, .text = ""}, oa__place_in(where),
                               status, err);
}

static oa_status check_template(const prompt_file *file, oa__item *item, const oa_value *source,
                                oa_error **err) {
    OA_AUTO(oa__template) template = NULL;
    oa_status status = oa__prompt_compile(file->record, source, &template, err);
    if (status != OA_OK)
        return blame(file, item, oa_error_fields(*err), status, err);
    const oa_value *used = oa__template_variables(template);
    for (size_t i = 0; file->known && i < oa_value_count(used); i++) {
        const oa_value *name = oa_value_key_at(used, i);
        const oa_value *use = oa_value_at(used, i);
        if (!oa_value_find(file->known, name) && !oa_value_bool(oa_value_get(use, "optional")))
            return blame(file, item, use,
                         oa__fail_unknown("name", oa_value_string(name), file->known, err), err);
    }
    OA_AUTO(oa_value) braced = NULL;
    OA_TRY(oa__template_braced_names(template, file->known, &braced, err));
    for (size_t i = 0; i < oa_value_count(braced); i++)
        if (!oa_value_equal(oa_value_key_at(braced, i), file->answer))
            return blame(file, item, oa_value_at(braced, i),
                         oa__fail_single_braces(oa_value_key_at(braced, i), err), err);
    return OA_OK;
}

static oa_status check_segments(const prompt_file *file, oa__item *item, oa_error **err) {
    for (size_t i = 0; i < item->count; i++) {
        oa__yaml_entry entry = item->entries[i];
        const oa_value *key = oa__value_of(entry.key);
        if (!oa__is(entry.node, OA_KIND_STRING))
            OA_TRY(check_segments(file, entry.node, err));
        else if (oa__prompt_is_template_key(key))
            OA_TRY(check_template(file, entry.node, entry.node->value, err));
        else if (file->known && oa__value_is(key, "placeholder"))
            OA_TRY(oa__look_up(file->loader, entry.node, "name", file->known, NULL, err));
    }
    return OA_OK;
}

/* The record has lost its lines, so the file is read again. JSON that is no YAML goes unchecked. */
static oa_status check_chat_file(const prompt_file *file, oa_error **err) {
    OA__BUFFER(text);
    OA_TRY(oa__buffer_read_file(&text, file->path, OA__PROMPT_MAX_BYTES, err));
    OA_AUTO(oa__yaml) document = NULL;
    oa_status status = oa__yaml_parse(oa__buffer_text(&text), text.length, &document, NULL);
    if (status != OA_OK)
        return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
    oa__yaml_source source = {.name = file->path, .text = oa__buffer_text(&text)};
    oa__yaml_set_source(document, &source);
    return check_segments(file, oa__yaml_root(document), err);
}

oa_status oa__check_prompt(const oa__part *part, oa__item *body, const char *name,
                           const char *label, oa_error **err) {
    oa__loader *loader = part->loader;
    if (!loader->prompt_folder)
        return OA_OK;
    oa__item *item = oa__given(body, "prompt");
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_value) path = NULL;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status =
        oa__prompt_read_file(loader->prompt_folder, name, label, &record, &path, &failure);
    bool is_first = oa__given(oa__given(loader->root, "prompts")->entries[0].node, "dir");
    if (status == OA_ERR_NOT_FOUND && is_first)
        return oa__note_missing(loader, oa__given(item, "name"), oa_error_summary(failure), err);
    /* Another backend may serve it. */
    if (status == OA_ERR_NOT_FOUND || status == OA_ERR_IO)
        return OA_OK;
    if (status)
        return oa__locate_error(loader, item, oa__fail_again(err, failure), err);
    oa__item *variables = oa__given(item, "variables");
    prompt_file file = {.loader = loader,
                        .record = record,
                        .path = oa_value_string(path),
                        .answer = oa__answer_field(part, body)};
    OA_AUTO(oa_value) names = oa_value_ref(oa__value_of(part->state));
    OA_TRY(oa_value_set(&names, OA__META_NAME, oa_value_new_null(), err));
    if (!variables)
        file.known = names;
    else if (oa__is(variables, OA_KIND_MAP))
        file.known = variables->value;
    const oa_value *text = oa_value_get(record, "template");
    return text ? check_template(&file, NULL, text, err) : check_chat_file(&file, err);
}
