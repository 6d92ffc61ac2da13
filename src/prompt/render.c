/* Turns a prompt and its variables into messages (prompt-management §6), and groups the results
 * (§10). manager.c and hosts call it. The helpers fail with a plain description, which
 * oa_prompt_render() turns into a `prompt_render_error`. */
#include "prompt/prompt.h"

#include "base/error.h"
#include "base/value/value.h"

#include <string.h>

typedef struct rendering {
    const oa_prompt *prompt;
    const oa_value *variables;
    const oa_value *placeholders;
    oa_value *filled; /* the placeholders met so far, as keys */
    oa_value *messages;
} rendering;

static oa_status render_text(const rendering *r, const oa_value *source, oa_value **out,
                             oa_error **err) {
    const oa_value *index = oa_value_find(r->prompt->sources, source);
    OA_AUTO(oa__template) compiled = NULL;
    if (!index) /* it did not compile, and this says why */
        OA_TRY(oa__prompt_compile(r->prompt->record, source, &compiled, err));
    return oa__template_render(index ? r->prompt->templates[oa_value_int(index)] : compiled,
                               &r->variables, 1, out, err);
}

/* Replaces the template under `key` with its text, which may not be empty. */
static oa_status fill(const rendering *r, oa_value **map, const char *key, oa_error **err) {
    const oa_value *source = oa_value_get(*map, key);
    if (oa_value_kind(source) != OA_KIND_STRING)
        return oa_fail(err, OA_ERR_INVALID, "`%s` must be a string", key);
    OA_AUTO(oa_value) text = NULL;
    OA_TRY(render_text(r, source, &text, err));
    if (oa_value_count(text) == 0)
        return oa_fail(err, OA_ERR_INVALID, "`%s` is empty once rendered", key);
    return oa_value_set(map, key, text, err);
}

static oa_status fill_image(const rendering *r, oa_value **block, oa_error **err) {
    OA_AUTO(oa_value) source = oa_value_ref(oa_value_get(*block, "source"));
    const oa_value *type = oa_value_get(source, "type");
    bool is_inline = oa__value_is(type, "inline");
    if (!is_inline && !oa__value_is(type, "url"))
        return oa_fail(err, OA_ERR_INVALID, "an image needs a `source` of type url or inline");
    OA_TRY(fill(r, &source, is_inline ? "base64_data" : "url", err));
    OA_TRY(oa_value_set(block, "source", source, err));
    return is_inline ? fill(r, block, "media_type", err) : OA_OK;
}

static oa_status fill_block(const rendering *r, const oa_value *role, oa_value **block,
                            oa_error **err) {
    const oa_value *type = oa_value_get(*block, "type");
    if (oa__value_is(type, "text"))
        return fill(r, block, "text", err);
    if (!oa__value_is(type, "image"))
        return oa_fail(err, OA_ERR_INVALID, "`type` must be text or image");
    if (!oa__value_is(role, "user"))
        return oa_fail(err, OA_ERR_INVALID, "only the role user may have an image");
    return fill_image(r, block, err);
}

static oa_status fill_blocks(const rendering *r, oa_value **message, oa_error **err) {
    const oa_value *templates = oa_value_get(*message, "content");
    if (oa_value_count(templates) == 0)
        return oa_fail(err, OA_ERR_INVALID, "the list of content blocks is empty");
    OA_AUTO(oa_value) blocks = NULL;
    for (size_t i = 0; i < oa_value_count(templates); i++) {
        OA_AUTO(oa_value) block = oa_value_ref(oa_value_at(templates, i));
        oa_status status = fill_block(r, oa_value_get(*message, "role"), &block, err);
        if (status != OA_OK)
            return oa_error_wrap(err, status, "block %zu", i + 1);
        OA_TRY(oa_value_append(&blocks, block, err));
    }
    return oa_value_set(message, "content", blocks, err);
}

static oa_status add_content(rendering *r, const oa_value *segment, oa_error **err) {
    const oa_value *role = oa_value_get(segment, "role");
    if (!oa__value_is(role, "system") && !oa__value_is(role, "user") &&
        !oa__value_is(role, "assistant"))
        return oa_fail(err, OA_ERR_INVALID,
                       "it needs a `placeholder`, or a `role` of system, user or assistant");
    const oa_value *content = oa_value_get(segment, "content");
    OA_AUTO(oa_value) message = oa_value_pack("{s:v, s:v}", "role", role, "content", content);
    OA_TRY(oa__made(message, err));
    OA_TRY(oa_value_kind(content) == OA_KIND_LIST ? fill_blocks(r, &message, err)
                                                  : fill(r, &message, "content", err));
    return oa_value_append(&r->messages, message, err);
}

static bool is_identifier(const oa_value *name) {
    const char *text = oa_value_string(name);
    return text && *text && !strchr("0123456789", *text) &&
           strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789") ==
               oa_value_count(name);
}

static bool is_message_list(const oa_value *value) {
    bool valid = oa_value_kind(value) == OA_KIND_LIST;
    for (size_t i = 0; valid && i < oa_value_count(value); i++)
        valid = oa_value_string(oa_value_get(oa_value_at(value, i), "role")) != NULL;
    return valid;
}

static const char *placeholder_problem(const rendering *r, const oa_value *name) {
    if (!is_identifier(name))
        return "must be named with letters, digits and _, and not start with a digit";
    if (oa_value_find(r->filled, name))
        return "is a duplicate";
    if (!oa_value_find(r->placeholders, name))
        return "was not given";
    return is_message_list(oa_value_find(r->placeholders, name)) ? NULL
                                                                 : "takes a list of messages";
}

static oa_status add_placeholder(rendering *r, const oa_value *name, oa_error **err) {
    const char *problem = placeholder_problem(r, name);
    if (problem)
        return oa_fail(err, OA_ERR_INVALID, "the placeholder `%s` %s",
                       oa_value_string(name) ? oa_value_string(name) : "", problem);
    OA_TRY(oa_value_put(&r->filled, name, oa_value_new_null(), err));
    return oa_value_extend(&r->messages, oa_value_find(r->placeholders, name), err);
}

static oa_status render_chat(rendering *r, const oa_value *segments, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(segments); i++) {
        const oa_value *segment = oa_value_at(segments, i);
        const oa_value *name = oa_value_get(segment, "placeholder");
        oa_status status = name ? add_placeholder(r, name, err) : add_content(r, segment, err);
        if (status != OA_OK)
            return oa_error_wrap(err, status, "segment %zu", i + 1);
    }
    if (oa_value_count(r->messages) == 0)
        return oa_fail(err, OA_ERR_INVALID, "the list of messages is empty");
    return OA_OK;
}

static oa_status render_messages(rendering *r, oa_error **err) {
    const oa_value *source = oa_value_get(r->prompt->record, "template");
    if (!source)
        return render_chat(r, oa_value_get(r->prompt->record, "chat_template"), err);
    OA_AUTO(oa_value) text = NULL;
    OA_TRY(render_text(r, source, &text, err));
    r->messages = oa_value_pack("[{s:s, s:v}]", "role", "user", "content", text);
    return oa__made(r->messages, err);
}

static oa_status carry(oa_value **to, const oa_value *record, const char *const *keys,
                       oa_error **err) {
    for (; *keys; keys++)
        if (oa_value_get(record, *keys))
            OA_TRY(oa_value_set(to, *keys, oa_value_get(record, *keys), err));
    return OA_OK;
}

static const char *const identity[] = {"name", "version", "label", NULL};

static oa_status report(const rendering *r, const oa_error *cause, oa_error **err) {
    OA_AUTO(oa_value) names = oa_value_new_map();
    OA_AUTO(oa_value) redacted = oa_value_new_string("<redacted>");
    for (size_t i = 0; i < oa_value_count(r->variables); i++)
        OA_TRY(oa_value_put(&names, oa_value_key_at(r->variables, i), redacted, err));
    OA_AUTO(oa_value) fields = NULL;
    OA_TRY(carry(&fields, r->prompt->record, identity, err));
    OA_TRY(oa_value_set(&fields, "variables", names, err));
    OA_TRY(oa_value_set_take(&fields, "description",
                             OA_TEMP(oa_value_new_string(oa_error_summary(cause))), err));
    return oa__fail_as(err, "prompt_render_error", &(oa_error_options){.fields = fields},
                       "prompt \"%s\" (version %s): %s",
                       oa_value_string(oa_value_get(fields, "name")),
                       oa_value_string(oa_value_get(fields, "version")), oa_error_summary(cause));
}

static oa_status make_result(const rendering *r, oa_value **out, oa_error **err) {
    static const char *const carried[] = {
        "template_hash", "fetched_at", "sampling", "token_budget", "observability_entities", NULL};
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_value) hash = NULL;
    OA_TRY(carry(&result, r->prompt->record, identity, err));
    OA_TRY(carry(&result, r->prompt->record, carried, err));
    OA_TRY(oa__prompt_hash(r->messages, &hash, err));
    OA_TRY(oa_value_set(&result, "rendered_hash", hash, err));
    OA_TRY(oa_value_set(&result, "messages", r->messages, err));
    OA_TRY(oa_value_set(&result, "variables", r->variables, err));
    OA_TRY(oa_value_set_take(&result, "rendered_at", OA_TEMP(oa__prompt_now()), err));
    *out = OA_MOVE(result);
    return OA_OK;
}

oa_status oa_prompt_render(const oa_prompt *prompt, const oa_value *variables,
                           const oa_value *placeholders, oa_value **out, oa_error **err) {
    *out = NULL;
    if (variables && oa_value_kind(variables) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "a prompt's variables must be a dict");
    rendering r = {prompt, variables ? variables : oa_value_new_map(), placeholders};
    OA_AUTO(oa_error) cause = NULL;
    oa_status status = render_messages(&r, &cause);
    if (status == OA_OK)
        status = make_result(&r, out, err);
    else
        status = status == OA_ERR_NOMEM ? oa__nomem(err) : report(&r, cause, err);
    oa_value_free(r.filled);
    oa_value_free(r.messages);
    return status;
}

oa_status oa_prompt_group(const char *group_name, const oa_value *members, oa_value **out,
                          oa_error **err) {
    *out = NULL;
    if (!group_name || oa_value_kind(members) != OA_KIND_LIST || oa_value_count(members) < 2)
        return oa__fail_as(err, "prompt_group_invalid", NULL,
                           "a group needs a name and a list of at least two rendered prompts");
    OA_AUTO(oa_value) name = oa_value_new_string(group_name);
    OA_AUTO(oa_value) named = NULL;
    for (size_t i = 0; i < oa_value_count(members); i++) {
        OA_AUTO(oa_value) member = oa_value_ref(oa_value_at(members, i));
        if (!oa_value_get(member, "rendered_hash"))
            return oa__fail_as(err, "prompt_group_invalid", NULL,
                               "member %zu of group \"%s\" is not a rendered prompt", i + 1,
                               group_name);
        OA_TRY(oa_value_set(&member, "group_name", name, err));
        OA_TRY(oa_value_append(&named, member, err));
    }
    *out = oa_value_pack("{s:v, s:v}", "group_name", name, "members", named);
    return oa__made(*out, err);
}
