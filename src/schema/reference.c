/* Notes a schema's names ($id, $anchor, $dynamicAnchor), and links each reference to its target.
 * compile.c calls it. Every target must be inside the document, since nothing is fetched. */
#include "schema/compiler.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/value/value.h"
#include "schema/uri.h"

#include <string.h>

static oa_status remember(oa_value **names, const char *name, size_t index, oa_error **err) {
    return oa_value_set_take(names, name, OA_TEMP(oa_value_new_int((int64_t)index)), err);
}

static oa__subschema *recall(const oa__schema_compiler *compiler, const char *uri, size_t length) {
    size_t at = oa__value_index_of(compiler->names, uri, length);
    return at == OA__NOT_FOUND
               ? NULL
               : compiler->schema->subschemas[oa_value_int(oa_value_at(compiler->names, at))];
}

static oa_status name_resource(oa__schema_compiler *compiler, size_t index, const char *id) {
    oa__subschema *subschema = compiler->schema->subschemas[index];
    const oa__subschema *outer = subschema->resource;
    OA__BUFFER(uri);
    size_t length = oa__uri_resolve(&uri, outer ? oa_value_string(outer->uri) : "", id);
    OA_TRY(oa__buffer_check(&uri, compiler->err));
    OA_TRY(remember(&compiler->names, oa__buffer_text(&uri), index, compiler->err));
    if (outer && length < uri.length) /* how draft 7 spells an anchor */
        return OA_OK;
    oa__buffer_truncate(&uri, length);
    subschema->resource = subschema;
    OA_TRY(remember(&compiler->names, oa__buffer_text(&uri), index, compiler->err));
    return oa__buffer_to_value(&uri, &subschema->uri, compiler->err);
}

static oa_status name_anchor(oa__schema_compiler *compiler, size_t index, const char *anchor) {
    const oa__subschema *resource = compiler->schema->subschemas[index]->resource;
    OA__AUTO(char) uri = oa__format("%s#%s", oa_value_string(resource->uri), anchor);
    OA_TRY(oa__made(uri, compiler->err));
    return remember(&compiler->names, uri, index, compiler->err);
}

oa_status oa__schema_name_last(oa__schema_compiler *compiler) {
    size_t index = compiler->schema->count - 1;
    oa__subschema *subschema = compiler->schema->subschemas[index];
    const char *id = oa_value_string(oa_value_get(subschema->source, "$id"));
    const char *anchor = oa_value_string(oa_value_get(subschema->source, "$anchor"));
    const char *dynamic = oa_value_string(oa_value_get(subschema->source, "$dynamicAnchor"));
    if (id || !subschema->resource)
        OA_TRY(name_resource(compiler, index, id ? id : ""));
    if (anchor)
        OA_TRY(name_anchor(compiler, index, anchor));
    if (!dynamic)
        return OA_OK;
    OA_TRY(name_anchor(compiler, index, dynamic));
    return remember(&subschema->resource->dynamic_anchors, dynamic, index, compiler->err);
}

/* Reads the token after the slash at `*pointer`, and gives its index in a map or a list. */
static size_t next_index(const oa_value *container, const char **pointer, oa__buffer *token) {
    oa__buffer_truncate(token, 0);
    const char *at = *pointer + 1;
    for (; *at && *at != '/'; at++) {
        if (at[0] == '~' && (at[1] == '0' || at[1] == '1'))
            oa__buffer_append_string(token, *++at == '0' ? "~" : "/");
        else
            oa__buffer_append_byte(token, *at);
    }
    *pointer = at;
    if (oa_value_kind(container) == OA_KIND_MAP)
        return oa__value_index_of(container, oa__buffer_text(token), token->length);
    int64_t index = 0;
    bool numeric = oa__text_parse_int(oa__buffer_text(token), token->length, &index);
    return numeric && index >= 0 ? (size_t)index : OA__NOT_FOUND;
}

/* The subschema that the next one or two tokens lead to, or NULL if they lead to none. */
static oa__subschema *step_down(const oa__subschema *from, const char **pointer,
                                oa__buffer *token) {
    const char *rest = *pointer;
    const oa_value *argument = oa_value_at(from->source, next_index(from->source, &rest, token));
    const oa__rule *rule = oa__subschema_rule(from, oa__buffer_text(token));
    if (!rule || rule->argument != argument || rule->keyword->takes < OA__TAKES_SCHEMA)
        return NULL;
    size_t index = 0;
    if (rule->keyword->takes != OA__TAKES_SCHEMA)
        index = *rest ? next_index(argument, &rest, token) : OA__NOT_FOUND;
    if (index >= rule->count)
        return NULL;
    *pointer = rest;
    return rule->children[index];
}

/* A pointer may also lead under a keyword that we do not know, as OpenAPI's `components` is. What
 * stands there is compiled now, and remembered under `uri`. */
static oa_status follow_pointer(oa__schema_compiler *compiler, oa__subschema *from, const char *uri,
                                const char *pointer, oa__subschema **out) {
    OA__BUFFER(token);
    const char *rest = pointer;
    for (oa__subschema *next = from; next; next = *rest ? step_down(from, &rest, &token) : NULL)
        from = next;
    *out = *rest ? NULL : from;
    const oa_value *source = from->source;
    while (*rest && source)
        source = oa_value_at(source, next_index(source, &rest, &token));
    OA_TRY(oa__buffer_check(&token, compiler->err));
    if (*out || !source)
        return OA_OK;
    OA_TRY(remember(&compiler->names, uri, compiler->schema->count, compiler->err));
    oa__buffer_truncate(&compiler->place, 0);
    oa__buffer_append_string(&compiler->place, pointer);
    return oa__schema_add(compiler, source, from->resource, out);
}

static void move_to(oa__schema_compiler *compiler, const oa__reference *reference) {
    oa__buffer_truncate(&compiler->place, 0);
    oa__buffer_append_string(&compiler->place, oa_value_string(reference->place));
}

static oa_status link_reference(oa__schema_compiler *compiler, oa__reference reference) {
    oa__rule *rule = &reference.from->rules[reference.rule];
    OA__BUFFER(resolved);
    size_t length = oa__uri_resolve(&resolved, oa_value_string(reference.from->resource->uri),
                                    oa_value_string(rule->argument));
    OA_TRY(oa__buffer_check(&resolved, compiler->err));
    const char *uri = oa__buffer_text(&resolved);
    const char *fragment = length < resolved.length ? uri + length + 1 : "";
    move_to(compiler, &reference);
    oa__subschema *resource = recall(compiler, uri, length);
    if (!resource)
        return oa__schema_refuse(compiler, "the reference leaves the document, and schemas are "
                                           "never fetched: copy its target into $defs");
    oa__subschema *target = recall(compiler, uri, resolved.length);
    if (!target && *fragment == '/')
        OA_TRY(follow_pointer(compiler, resource, uri, fragment, &target));
    if (!target)
        return oa__schema_refuse(compiler, "the reference leads to nothing in the document");
    rule->children[0] = target;
    const oa_value *anchor = oa_value_get(target->source, "$dynamicAnchor");
    if (strcmp(rule->keyword->name, "$dynamicRef") == 0 && oa__value_is(anchor, fragment))
        rule->dynamic_anchor = oa_value_ref(anchor);
    return OA_OK;
}

enum {
    UNVISITED,
    OPEN,
    CLEAR
};

/* Whether applying the subschema could go on for ever without moving into the instance. */
static bool is_endless(oa__subschema *subschema, size_t depth) {
    if (subschema->mark != UNVISITED)
        return subschema->mark == OPEN;
    if (depth > OA__SCHEMA_MAX_DEPTH)
        return true;
    subschema->mark = OPEN;
    for (size_t i = 0; i < subschema->rule_count; i++) {
        const oa__rule *rule = &subschema->rules[i];
        if (!(rule->keyword->flags & OA__IN_PLACE) || rule->dynamic_anchor)
            continue;
        for (size_t k = 0; k < rule->count; k++)
            if (is_endless(rule->children[k], depth + 1))
                return true;
    }
    subschema->mark = CLEAR;
    return false;
}

oa_status oa__schema_link(oa__schema_compiler *compiler) {
    /* Linking may compile more, and so lengthen the list. */
    for (size_t i = 0; i < compiler->reference_count; i++)
        OA_TRY(link_reference(compiler, compiler->references[i]));
    for (size_t i = 0; i < compiler->reference_count; i++) {
        if (is_endless(compiler->references[i].from, 0)) {
            move_to(compiler, &compiler->references[i]);
            return oa__schema_refuse(compiler, "the references form a cycle, or too long a chain, "
                                               "that never moves into a property or an item");
        }
    }
    return OA_OK;
}
