/* Loads and checks the `handoffs` of all the agents of one graph. graphs.c calls it before any node
 * is loaded, since a node must know whether others hand off to it. A node that is malformed in any
 * other way is left for its own loader to refuse. */
#include "pipeline/nodes/chat.h"

static oa__item *chat_body(oa__item *node) {
    return oa__given(node, oa__given(node, "llm") ? "llm" : "agent");
}

static oa__item *handoffs_of(oa__item *node) {
    return oa__given(oa__given(node, "agent"), "handoffs");
}

/* Each writes only its own part of the conversation. */
static oa_status check_same_history(const oa__part *part, oa__item *from, oa__item *name,
                                    oa_error **err) {
    oa__item *to = chat_body(oa__yaml_get(part->nodes, oa__text_of(name)));
    oa__item *ours = oa__given(chat_body(from), "messages_into");
    oa__item *theirs = oa__given(to, "messages_into");
    if (!to || (!ours && !theirs) || oa_value_equal(oa__value_of(ours), oa__value_of(theirs)))
        return OA_OK;
    return oa__refuse(part->loader, name, err,
                      "this agent and \"%s\" must have the same \"messages_into\", or that field "
                      "would miss a part of their conversation",
                      oa__text_of(name));
}

static oa_status load_targets(const oa__part *part, oa__item *node, oa_value **targets,
                              oa_error **err) {
    oa__item *given = handoffs_of(node);
    bool is_map = oa__is(given, OA_KIND_MAP);
    if (given && !is_map && !oa__is(given, OA_KIND_LIST))
        return oa__refuse(
            part->loader, given, err,
            "\"handoffs\" must be a list of nodes, or a map from each to its purpose");
    for (size_t i = 0; i < oa__count_of(given); i++) {
        oa__item *name = is_map ? given->entries[i].key : given->entries[i].node;
        oa__item *purpose = is_map ? oa__given(given, oa__text_of(name)) : NULL;
        OA_TRY(oa__look_up(part->loader, name, "node", part->nodes->value, NULL, err));
        if (oa_value_find(*targets, name->text))
            return oa__refuse(part->loader, name, err, "\"%s\" is listed twice", oa__text_of(name));
        if (purpose && !purpose->text)
            return oa__refuse(part->loader, purpose, err,
                              "this must be a text that tells the model when to hand off");
        OA_TRY(check_same_history(part, node, name, err));
        OA_TRY(
            oa_value_put(targets, name->text, purpose ? purpose->text : oa_value_new_null(), err));
    }
    return OA_OK;
}

oa_status oa__load_team(oa__part *part, oa_error **err) {
    OA_AUTO(oa_value) team = NULL;
    bool is_used = false;
    for (size_t i = 0; i < part->nodes->count; i++) {
        oa__yaml_entry node = part->nodes->entries[i];
        OA_AUTO(oa_value) targets = oa_value_new_map();
        OA_TRY(load_targets(part, node.node, &targets, err));
        is_used |= oa_value_count(targets) > 0;
        if (chat_body(node.node))
            OA_TRY(oa_value_put(&team, node.key->text, targets, err));
    }
    if (!is_used)
        return OA_OK;
    oa__item *taken = oa__yaml_key(part->state, OA__HANDOFF_FIELD);
    if (taken)
        return oa__refuse(part->loader, taken, err, "handoffs use this name; rename the field");
    oa__handoff_add_field(part->builder);
    OA_AUTO(oa_value) field = oa_value_new_string(OA__HANDOFF_FIELD);
    OA_TRY(oa__made(field, err));
    OA_TRY(oa__part_guard(part, field, err));
    part->team = team;
    return oa__arena_keep_value(part->loader->arena, OA_MOVE(team), err);
}

static bool leads_to(oa__item *next, const char *name) {
    for (size_t i = 0; oa__is(next, OA_KIND_LIST) && i < next->count; i++)
        if (leads_to(oa__given(next->entries[i].node, "to"), name))
            return true;
    return next && oa__value_is(next->text, name);
}

bool oa__is_only_handed_to(const oa__part *part, const char *name) {
    bool is_target = false;
    for (size_t i = 0; i < oa_value_count(part->team); i++)
        is_target |= oa_value_get(oa_value_at(part->team, i), name) != NULL;
    for (size_t i = 0; is_target && i < part->nodes->count; i++)
        if (leads_to(oa__given(part->nodes->entries[i].node, "next"), name))
            return false;
    return is_target && !leads_to(part->entry, name);
}

/* The node's `messages_into`, if that field keeps what it had. */
static const oa_value *growing_field(const oa__part *part, const char *name) {
    oa__item *field = oa__given(chat_body(oa__yaml_get(part->nodes, name)), "messages_into");
    oa__item *reducer =
        field ? oa__given(oa__given(part->state, oa__text_of(field)), "reducer") : NULL;
    bool grows =
        oa__value_is(oa__value_of(reducer), "append") || oa__given(reducer, "bounded_append");
    return grows ? field->text : NULL;
}

OA__DEFINE_RELEASE(oa__handoffs);

oa_status oa__load_handoffs(const oa__part *part, const char *name, const oa__handoffs **out,
                            oa_error **err) {
    oa__handoffs *handoffs = NULL;
    const oa_value *field = growing_field(part, name);
    if (field)
        OA_TRY(oa__arena_keep_value(part->loader->arena, oa_value_ref(field), err));
    oa_status status = oa__handoffs_new(part->team, name, oa_value_string(field), &handoffs, err);
    oa__item *given = handoffs_of(oa__yaml_get(part->nodes, name));
    OA_TRY(given ? oa__locate_error(part->loader, given, status, err) : status);
    *out = handoffs;
    return handoffs ? oa__arena_keep(part->loader->arena, handoffs, release_oa__handoffs, err)
                    : OA_OK;
}
