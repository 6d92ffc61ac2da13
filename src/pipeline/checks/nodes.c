/* Finds the mistakes in a node that would waste a model call: a result that goes nowhere, and a
 * field in single braces. The nodes' loaders and templated.c call it, once the keys are read. */
#include "pipeline/checks/checks.h"

#include "base/value/builders.h"

oa_status oa__check_result_is_used(const oa__loader *loader, oa__item *body, oa_error **err) {
    if (oa__given(body, "into") || oa__given(body, "messages_into") ||
        oa_value_bool(oa__value_of(oa__given(body, "stream"))))
        return OA_OK;
    return oa__refuse(loader, body, err,
                      "the model's answer would be paid for and thrown away; add \"into: FIELD\"");
}

oa_status oa__fail_single_braces(const oa_value *name, oa_error **err) {
    return oa_fail(err, OA_ERR_INVALID,
                   "single braces are not filled in; did you mean \"{{ %.80s }}\"? To keep them "
                   "as text, put them between {%% raw %%} and {%% endraw %%}",
                   oa_value_string(name));
}

const oa_value *oa__answer_field(const oa__part *part, oa__item *body) {
    oa__item *into = oa__given(body, "into");
    bool is_input = !into || !oa__yaml_key(oa__yaml_get(part->state, oa__text_of(into)), "default");
    return is_input ? NULL : into->text;
}

static bool is_own_answer(const oa__part *part, oa__item *item, const oa_value *name) {
    for (size_t i = 0; i < oa__count_of(part->nodes); i++) {
        oa__item *node = part->nodes->entries[i].node;
        oa__item *body = oa__given(node, oa__given(node, "llm") ? "llm" : "agent");
        if (item == oa__given(body, "system") || item == oa__given(body, "user"))
            return oa_value_equal(oa__answer_field(part, body), name);
    }
    return false;
}

static oa_status check_unquoted(const oa__part *part, oa__item *item, oa_error **err) {
    if (!oa__is(item, OA_KIND_MAP) || item->count != 1)
        return OA_OK;
    oa__yaml_entry only = item->entries[0];
    if (!oa__value_is(only.node->text, "") || !oa__is(only.node, OA_KIND_NULL) ||
        only.key->place.column == item->place.column ||
        !oa_value_find(oa__value_of(part->state), only.key->text))
        return OA_OK;
    return oa__refuse(part->loader, item, err,
                      "this is a map with an empty entry; did you mean \"{{ %.80s }}\", in quotes?",
                      oa__text_of(only.key));
}

oa_status oa__check_single_braces(const oa__part *part, oa__item *item,
                                  const oa__template *template, oa_error **err) {
    if (!template)
        return check_unquoted(part, item, err);
    OA_AUTO(oa_value) braced = NULL;
    OA_TRY(oa__template_braced_names(template, oa__value_of(part->state), &braced, err));
    for (size_t i = 0; i < oa_value_count(braced); i++) {
        const oa_value *name = oa_value_key_at(braced, i);
        if (!is_own_answer(part, item, name))
            return oa__locate_error_in(part->loader, item, oa_value_at(braced, i),
                                       oa__fail_single_braces(name, err), err);
    }
    return OA_OK;
}
