/* Compiles the templates inside a value of the file, and renders that value against a state. The
 * nodes' files call it. Loading happens on one thread, and any number may then render. */
#include "pipeline/templated.h"

#include "pipeline/checks/checks.h"
#include "pipeline/files/files.h"

#include <string.h>

struct oa__templated {
    oa_value *written; /* as in the file, or else the constant that it comes to */
    bool is_constant;
    bool reads_meta;
    oa__template *template;
    oa__templated *inner; /* one for each item or entry of `written` */
    char *place;          /* of a template, for its failures */
};

OA__DEFINE_RELEASE(oa__template);

static oa_status check_names(const oa__part *part, oa__item *item, const oa__template *template,
                             const char *const *extra, oa_error **err) {
    OA_AUTO(oa_value) known = oa_value_ref(oa__value_of(part->state));
    OA_TRY(oa_value_set(&known, OA__META_NAME, oa_value_new_null(), err));
    for (; extra && *extra; extra++)
        OA_TRY(oa_value_set(&known, *extra, oa_value_new_null(), err));
    const oa_value *used = oa__template_variables(template);
    for (size_t i = 0; i < oa_value_count(used); i++) {
        const oa_value *name = oa_value_key_at(used, i);
        const oa_value *use = oa_value_at(used, i);
        if (!oa_value_find(known, name) && !oa_value_bool(oa_value_get(use, "optional")))
            return oa__locate_error_in(part->loader, item, use,
                                       oa__fail_unknown("name", oa_value_string(name), known, err),
                                       err);
    }
    return OA_OK;
}

/* Like a prompt of a folder, the file loses the blank lines at its end, and may not be empty. */
static oa_status read_file(oa__loader *loader, oa__item *name, oa_value **path, oa_value **out,
                           oa_error **err) {
    const oa_value *whole = NULL;
    OA_TRY(oa__find_named_file(loader, name, path, err));
    oa_status status =
        oa__template_files_get(&loader->template_files, oa_value_string(*path), &whole, err);
    OA_TRY(oa__locate_error(loader, name, status, err));
    const char *text = oa_value_string(whole);
    if (!text)
        return oa__refuse(loader, name, err, "a template's path cannot have a * in it");
    size_t length = oa_value_count(whole);
    while (length > 0 && text[length - 1] == '\n')
        length--;
    if (length == 0)
        return oa__refuse(loader, name, err, "the file \"%.120s\" is empty", oa__text_of(name));
    *out = oa_value_new_text(text, length);
    return oa__made(*out, err);
}

static oa_status compile(oa__loader *loader, oa__item *item, oa__template_form form,
                         oa__template **out, oa_error **err) {
    OA_AUTO(oa_value) path = NULL;
    OA_AUTO(oa_value) source = oa_value_ref(item->text);
    if (!source)
        OA_TRY(read_file(loader, oa__file_reference(item), &path, &source, err));
    oa_status status =
        oa__template_compile_with(source, form, path, &loader->template_files, out, err);
    return status == OA_OK ? OA_OK
                           : oa__locate_error_in(loader, item, oa_error_fields(*err), status, err);
}

static oa_status load_template(const oa__part *part, oa__item *item,
                               const oa__templated_options *options, oa__templated *made,
                               oa_error **err) {
    oa__loader *loader = part->loader;
    OA_TRY(compile(loader, item, options->form, &made->template, err));
    OA_TRY(oa__arena_keep(loader->arena, made->template, release_oa__template, err));
    if (options->compares_cells)
        oa__template_compare_cells(made->template);
    if (!options->any_name)
        OA_TRY(check_names(part, item, made->template, options->extra_names, err));
    OA_TRY(oa__check_single_braces(part, item, made->template, err));
    const oa_value *constant = oa__template_constant(made->template);
    made->is_constant = constant != NULL;
    if (constant)
        oa__value_assign(&made->written, constant);
    made->reads_meta = !options->any_name && !oa__yaml_key(part->state, OA__META_NAME) &&
                       oa_value_get(oa__template_variables(made->template), OA__META_NAME);
    made->place = oa__describe_place(item->source, item->place);
    return oa__arena_keep(loader->arena, made->place, oa__free, err);
}

static oa_status load_into(const oa__part *part, oa__item *item,
                           const oa__templated_options *options, oa__templated *made,
                           oa_error **err);

static bool is_text_from_file(oa__yaml_entry entry, const oa__templated_options *options) {
    const oa_value *key = oa__value_of(entry.key);
    return options->holds_messages && oa__file_reference(entry.node) &&
           (oa__value_is(key, "content") || oa__value_is(key, "text"));
}

static oa_status load_inner(const oa__part *part, oa__item *item, oa__templated_options options,
                            oa__templated *made, oa_error **err) {
    made->inner = oa__arena_calloc(part->loader->arena, item->count, sizeof *made->inner);
    OA_TRY(oa__made(made->inner, err));
    for (size_t i = 0; i < item->count; i++) {
        oa__templated *inner = &made->inner[i];
        OA_TRY(oa__check_single_braces(part, item->entries[i].node, NULL, err));
        options.form =
            is_text_from_file(item->entries[i], &options) ? OA__TEMPLATE_TEXT : OA__TEMPLATE_VALUE;
        OA_TRY(load_into(part, item->entries[i].node, &options, inner, err));
        made->is_constant &= inner->is_constant;
        if (inner->is_constant)
            OA_TRY(oa_value_set_at(&made->written, i, inner->written, err));
    }
    return OA_OK;
}

static oa_status load_into(const oa__part *part, oa__item *item,
                           const oa__templated_options *options, oa__templated *made,
                           oa_error **err) {
    made->written = oa_value_ref(item->value);
    made->is_constant = true;
    oa_status status = OA_OK;
    if (oa__is(item, OA_KIND_STRING) || (item->text && options->form != OA__TEMPLATE_VALUE) ||
        (oa__file_reference(item) && options->form == OA__TEMPLATE_TEXT))
        status = load_template(part, item, options, made, err);
    else if (item->count)
        status = load_inner(part, item, *options, made, err);
    if (status == OA_OK)
        return oa__arena_keep_value(part->loader->arena, made->written, err);
    oa_value_free(made->written);
    return status;
}

oa_status oa__templated_load_with(const oa__part *part, oa__item *item,
                                  const oa__templated_options *options, const oa__templated **out,
                                  oa_error **err) {
    *out = NULL;
    if (!item)
        return OA_OK;
    if (options->form == OA__TEMPLATE_EXPRESSION &&
        (!item->text || !strncmp(oa__text_of(item), "{{", 2)))
        return oa__refuse(part->loader, item, err,
                          "a condition is a bare expression without {{ }}, such as: score > 3");
    oa__templated *made = OA__ARENA_NEW(part->loader->arena, oa__templated);
    OA_TRY(oa__made(made, err));
    *out = made;
    return load_into(part, item, options, made, err);
}

oa_status oa__templated_load(const oa__part *part, oa__item *item, oa__template_form form,
                             const oa__templated **out, oa_error **err) {
    return oa__templated_load_with(part, item, &(oa__templated_options){.form = form}, out, err);
}

static oa_status check_kind(const oa__part *part, oa__item *item, const oa__templated *made,
                            oa_kind kind, oa_error **err) {
    if (!made || (made->template && !made->is_constant) || oa_value_kind(made->written) == kind)
        return OA_OK;
    bool is_field = item->text && oa_value_find(oa__value_of(part->state), item->text);
    return oa__refuse(part->loader, item, err,
                      "this must be of the type %s, or a template such as \"{{ %s }}\"",
                      oa_kind_name(kind), is_field ? oa__text_of(item) : "field");
}

oa_status oa__templated_load_as(const oa__part *part, oa__item *item, oa_kind kind,
                                const oa__templated **out, oa_error **err) {
    OA_TRY(oa__templated_load(part, item, OA__TEMPLATE_VALUE, out, err));
    return check_kind(part, item, *out, kind, err);
}

oa_status oa__templated_load_messages(const oa__part *part, oa__item *item,
                                      const oa__templated **out, oa_error **err) {
    oa__templated_options options = {.form = OA__TEMPLATE_VALUE, .holds_messages = true};
    OA_TRY(oa__templated_load_with(part, item, &options, out, err));
    return check_kind(part, item, *out, OA_KIND_LIST, err);
}

const oa_value *oa__templated_constant(const oa__templated *templated) {
    return templated && templated->is_constant ? templated->written : NULL;
}

const oa__template *oa__templated_template(const oa__templated *templated) {
    return templated->template;
}

oa_status oa__templated_members(const oa__templated *templated, const char *variable,
                                oa_value **keys, bool *reads_all, oa_error **err) {
    if (templated->template)
        return oa__template_members(templated->template, variable, keys, reads_all, err);
    for (size_t i = 0; templated->inner && i < oa_value_count(templated->written); i++)
        OA_TRY(oa__templated_members(&templated->inner[i], variable, keys, reads_all, err));
    return OA_OK;
}

const oa__templated *oa__templated_at(const oa__templated *templated, size_t index) {
    return &templated->inner[index];
}

static oa_status placed(const oa__templated *templated, oa_status status, oa_error **err) {
    return status == OA_OK ? OA_OK
                           : oa_error_wrap(err, status, "the template at %s", templated->place);
}

/* Gives {meta}, or leaves `*out` NULL for a template that does not read it. */
static oa_status name_metadata(const oa__templated *templated, const oa_value *metadata,
                               oa_value **out, oa_error **err) {
    return templated->reads_meta ? oa_value_set(out, OA__META_NAME, metadata, err) : OA_OK;
}

oa_status oa__templated_render(const oa__templated *templated, const oa_value *state,
                               const oa_value *extra, oa_value **out, oa_error **err) {
    *out = NULL;
    if (!templated || templated->is_constant) {
        *out = oa_value_ref(oa__templated_constant(templated));
        return OA_OK;
    }
    if (templated->template) {
        OA_AUTO(oa_value) meta = NULL;
        OA_TRY(name_metadata(templated, oa_step_metadata(oa_step_current()), &meta, err));
        const oa_value *maps[] = {extra, state, meta};
        return placed(templated,
                      oa__template_render(templated->template, maps, OA__COUNT(maps), out, err),
                      err);
    }
    OA_AUTO(oa_value) whole = oa_value_ref(templated->written);
    for (size_t i = 0; i < oa_value_count(templated->written); i++) {
        if (templated->inner[i].is_constant)
            continue;
        OA_AUTO(oa_value) inner = NULL;
        OA_TRY(oa__templated_render(&templated->inner[i], state, extra, &inner, err));
        OA_TRY(oa_value_set_at(&whole, i, inner, err));
    }
    *out = OA_MOVE(whole);
    return OA_OK;
}

oa_status oa__templated_render_as(const oa__templated *templated, const oa_value *state,
                                  oa_kind kind, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) value = NULL;
    *out = NULL;
    OA_TRY(oa__templated_render(templated, state, NULL, &value, err));
    if (templated && oa_value_kind(value) != kind)
        return oa_fail(err, OA_ERR_INVALID, "the template at %s gave the type %s, not %s",
                       templated->place, oa_kind_name(oa_value_kind(value)), oa_kind_name(kind));
    *out = OA_MOVE(value);
    return OA_OK;
}

oa_status oa__templated_test(const oa__templated *templated, const oa_value *state,
                             const oa_value *metadata, bool *out, oa_error **err) {
    *out = true;
    if (!templated)
        return OA_OK;
    OA_AUTO(oa_value) meta = NULL;
    OA_TRY(name_metadata(templated, metadata, &meta, err));
    const oa_value *maps[] = {state, meta};
    return placed(templated,
                  oa__template_test(templated->template, maps, OA__COUNT(maps), out, err), err);
}

oa_status oa__update_load(const oa__part *part, oa__item *item,
                          const oa__templated_options *options, const oa__templated **out,
                          oa_error **err) {
    if (!oa__is(item, OA_KIND_MAP) && !oa__is(item, OA_KIND_NULL))
        return oa__refuse(part->loader, item, err, "\"set\" must be a map from fields to values");
    for (size_t i = 0; i < oa__count_of(item); i++)
        OA_TRY(oa__check_field(part, item->entries[i].key, err));
    oa__templated_options keeping_types = options ? *options : (oa__templated_options){0};
    keeping_types.form = OA__TEMPLATE_VALUE;
    return oa__templated_load_with(part, item, &keeping_types, out, err);
}

oa_status oa__update_write(const oa__templated *update, oa_step *step, const oa_value *extra,
                           oa_error **err) {
    for (size_t i = 0; update && i < oa_value_count(update->written); i++) {
        oa_value *value = NULL;
        OA_TRY(oa__templated_render(&update->inner[i], oa_step_state(step), extra, &value, err));
        const char *field = oa_value_string(oa_value_key_at(update->written, i));
        OA_TRY(oa_step_write_take(step, field, &value, err));
    }
    return OA_OK;
}
