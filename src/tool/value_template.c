/* Compiles and renders the templates inside a value, for policy.c and http.c. It assumes nothing of
 * pipeline files, so a C program's tools have the same templates as a file's. */
#include "tool/value_template.h"

#include "base/memory.h"
#include "base/value/builders.h"

#include <string.h>

struct oa__value_template {
    oa_value *written;
    oa__template *template;     /* of a string */
    oa__value_template **inner; /* one for each member of a list or a map */
};

static oa_status note_variables(const oa__template *template, oa_value **variables,
                                oa_error **err) {
    const oa_value *used = oa__template_variables(template);
    for (size_t i = 0; i < oa_value_count(used); i++) {
        const oa_value *earlier = oa_value_find(*variables, oa_value_key_at(used, i));
        if (!earlier || oa_value_bool(oa_value_get(earlier, "optional")))
            OA_TRY(oa_value_put(variables, oa_value_key_at(used, i), oa_value_at(used, i), err));
    }
    return OA_OK;
}

oa_status oa__value_template_compile(const oa_value *written, oa__template_form form,
                                     oa_value **variables, oa__value_template **out,
                                     oa_error **err) {
    if (!written)
        return OA_OK;
    OA_AUTO(oa__value_template) made = OA__NEW(oa__value_template);
    OA_TRY(oa__made(made, err));
    made->written = oa_value_ref(written);
    size_t count = oa_value_count(written);
    if (oa_value_string(written)) {
        OA_TRY(oa__template_compile(oa_value_string(written), count, form, &made->template, err));
        OA_TRY(note_variables(made->template, variables, err));
    } else if (count > 0) {
        made->inner = (oa__value_template **)oa__calloc(count, sizeof *made->inner);
        OA_TRY(oa__made((void *)made->inner, err));
    }
    for (size_t i = 0; made->inner && i < count; i++)
        OA_TRY(oa__value_template_compile(oa_value_at(written, i), form, variables, &made->inner[i],
                                          err));
    *out = OA_MOVE(made);
    return OA_OK;
}

void oa__value_template_free(oa__value_template *compiled) {
    if (!compiled)
        return;
    for (size_t i = 0; compiled->inner && i < oa_value_count(compiled->written); i++)
        oa__value_template_free(compiled->inner[i]);
    oa__free((void *)compiled->inner);
    oa__template_free(compiled->template);
    oa_value_free(compiled->written);
    oa__free(compiled);
}

static bool is_left_out(const oa__value_template *compiled, const oa__template_names *names) {
    static const char around[] = "{} ";
    const oa_value *name = oa_value_key_at(oa__template_variables(compiled->template), 0);
    if (!name || !oa_value_find(names->optional, name) || oa_value_find(names->maps[0], name) ||
        oa_value_find(names->maps[1], name))
        return false;
    const char *text = oa_value_string(compiled->written);
    text += strspn(text, around);
    if (strncmp(text, oa_value_string(name), oa_value_count(name)) != 0)
        return false;
    text += oa_value_count(name);
    return text[strspn(text, around)] == '\0';
}

static oa_status render_members(const oa__value_template *compiled, const oa__template_names *names,
                                oa__print_filter_fn filter, oa_value **out, oa_error **err) {
    const oa_value *written = compiled->written;
    OA_AUTO(oa_value) whole =
        oa_value_key_at(written, 0) ? oa_value_new_map() : oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(written); i++) {
        const oa_value *key = oa_value_key_at(written, i);
        OA_AUTO(oa_value) member = NULL;
        oa_status status =
            oa__value_template_render(compiled->inner[i], names, filter, &member, err);
        if (status)
            return key ? oa_error_wrap(err, status, "\"%.80s\"", oa_value_string(key)) : status;
        if (member)
            OA_TRY(key ? oa_value_put(&whole, key, member, err)
                       : oa_value_append(&whole, member, err));
    }
    *out = OA_MOVE(whole);
    return OA_OK;
}

oa_status oa__value_template_render(const oa__value_template *compiled,
                                    const oa__template_names *names, oa__print_filter_fn filter,
                                    oa_value **out, oa_error **err) {
    if (!compiled || (compiled->template && is_left_out(compiled, names)))
        return OA_OK;
    if (compiled->template)
        return oa__template_render_filtered(compiled->template, names->maps, OA__COUNT(names->maps),
                                            filter, out, err);
    if (compiled->inner)
        return render_members(compiled, names, filter, out, err);
    *out = oa_value_ref(compiled->written);
    return OA_OK;
}
