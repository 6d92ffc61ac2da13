/* Loads a node's `next`, and chooses the next node when it has conditions. node.c calls it. `next`
 * is a node, END, or a list of `{if, to}` that must end with a plain `{to}`. */
#include "pipeline/nodes/node.h"

#include "agent/handoff.h"
#include "graph/run/metadata.h"

#include <string.h>

typedef struct choice {
    const oa__templated *condition; /* NULL in the last */
    const char *to;                 /* NULL for the end */
} choice;

static oa_status choose(oa_route *route, oa_error **err) {
    for (const choice *next = oa_route_data(route);; next++) {
        bool taken = false;
        OA_TRY(oa__templated_test(next->condition, oa_route_state(route), oa__route_metadata(route),
                                  &taken, err));
        if (taken)
            return next->to ? oa_route_to(route, next->to, err) : oa_route_end(route);
    }
}

static oa_status follow_handoff(oa_route *route, oa_error **err) {
    const char *target = oa__handoff_target(oa_route_state(route));
    return target ? oa_route_to(route, target, err) : choose(route, err);
}

static oa_status check_target(const oa__part *part, oa__item *to, oa_error **err) {
    if (oa__value_is(to->text, "END") || oa_value_find(part->nodes->value, to->text))
        return OA_OK;
    OA_AUTO(oa_value) known = oa_value_ref(part->nodes->value);
    OA_TRY(oa_value_set(&known, "END", oa_value_new_null(), err));
    return oa__look_up(part->loader, to, "node", known, NULL, err);
}

static const oa__key_rule rules[] = {
    {"if", OA__ANY,
     .help = "An expression over the state, without braces. The last choice has none.",
     .keywords = "{type: [string, number, boolean]}"},
    {"to", OA__TEXT, OA__REQUIRED, .help = "A node, or `END`."},
    {0},
};
const oa__key_map oa__choice_map = {"choice", rules};

static oa_status load_choice(const oa__part *part, oa__item *item, bool is_last, choice *out,
                             oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(part, item, rules, &settings, err));
    OA_TRY(check_target(part, oa__given(item, "to"), err));
    oa__item *condition = oa__given(item, "if");
    if (is_last && condition)
        return oa__refuse(part->loader, item, err,
                          "\"next\" must end with a choice that has no \"if\", such as {to: END}");
    if (!is_last && !condition)
        return oa__refuse(part->loader, item, err,
                          "this choice has no \"if\", so those after it can never be taken");
    const char *to = oa__setting_text(settings, "to");
    out->to = strcmp(to, "END") ? to : NULL;
    return oa__templated_load(part, condition, OA__TEMPLATE_EXPRESSION, &out->condition, err);
}

/* The way to any handoff comes before the choices. */
static void add_conditional_edge(const oa__part *part, const char *from, choice *choices) {
    const oa_value *targets = oa_value_get(part->team, from);
    oa_builder_add_conditional_edge(part->builder, from,
                                    oa_value_count(targets) ? follow_handoff : choose, choices);
    oa__handoff_declare_targets(part->builder, from, targets);
}

static oa_status load_choices(const oa__part *part, const char *from, oa__item *list,
                              oa_error **err) {
    choice *choices = oa__arena_calloc(part->loader->arena, list->count, sizeof *choices);
    OA_TRY(oa__made(choices, err));
    add_conditional_edge(part, from, choices);
    for (size_t i = 0; i < list->count; i++) {
        oa__item *item = list->entries[i].node;
        OA_TRY(load_choice(part, item, i + 1 == list->count, &choices[i], err));
        oa_builder_add_route_target(part->builder, from, choices[i].to,
                                    oa__text_of(oa__given(item, "if")));
    }
    return OA_OK;
}

/* `to` is NULL for the end. */
static oa_status add_edge(const oa__part *part, const char *from, const oa_value *to,
                          oa_error **err) {
    if (oa_value_count(oa_value_get(part->team, from)) == 0) {
        if (to)
            oa_builder_add_edge(part->builder, from, oa_value_string(to));
        else
            oa_builder_add_end_edge(part->builder, from);
        return OA_OK;
    }
    choice *only = OA__ARENA_NEW(part->loader->arena, choice);
    OA_TRY(oa__made(only, err));
    only->to = oa_value_string(to);
    add_conditional_edge(part, from, only);
    oa_builder_add_route_target(part->builder, from, only->to, NULL);
    return to ? oa__arena_keep_value(part->loader->arena, oa_value_ref(to), err) : OA_OK;
}

oa_status oa__load_edge(const oa__part *part, const char *from, oa__item *next, oa_error **err) {
    if (!next || oa__value_is(next->text, "END"))
        return add_edge(part, from, NULL, err);
    if (oa__is(next, OA_KIND_LIST) && next->count)
        return load_choices(part, from, next, err);
    if (!next->text)
        return oa__refuse(part->loader, next, err,
                          "\"next\" must be a node, END or a list of {if, to}");
    OA_TRY(check_target(part, next, err));
    return add_edge(part, from, next->text, err);
}
