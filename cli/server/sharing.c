/* Checks that a pipeline keeps tokens apart: that those which see different runs also have
 * different sessions, cached replies and memories, and that no run can pass from one to another.
 * tokens.c calls it. The library keeps those apart by the pipeline's `isolate_by` keys, so two
 * tokens that differ only in some other key would read each other's conversations. */
#include "tokens.h"

#include <string.h>

static bool is_listed(const oa_value *keys, const oa_value *key) {
    for (size_t i = 0; i < oa_value_count(keys); i++)
        if (oa_value_equal(oa_value_at(keys, i), key))
            return true;
    return false;
}

static size_t count_listed(const oa_value *keys, const serve_token *token) {
    size_t count = 0;
    for (size_t i = 0; i < oa_value_count(token->texts); i++)
        count += is_listed(keys, oa_value_key_at(token->texts, i));
    return count;
}

/* A key that only one of them sets is no barrier, since the other's requests can set it too. */
static bool are_isolated(const oa_value *keys, const serve_token *left, const serve_token *right) {
    for (size_t i = 0; i < oa_value_count(keys); i++) {
        const oa_value *ours = oa_value_find(left->texts, oa_value_at(keys, i));
        const oa_value *theirs = ours ? oa_value_find(right->texts, oa_value_at(keys, i)) : NULL;
        if (theirs && !oa_value_equal(ours, theirs))
            return true;
    }
    return false;
}

/* A key that hides the other's runs from the token, but not its sessions. NULL if there is none. */
static const char *weak_key(const oa_value *keys, const serve_token *token,
                            const serve_token *other) {
    /* A token without metadata is an operator's, who says for which tenant it acts. */
    if (!(other->rights & SERVE_RUN) || are_isolated(keys, token, other) ||
        (!other->texts && count_listed(keys, token) > 0))
        return NULL;
    for (size_t i = 0; i < oa_value_count(token->texts); i++) {
        const oa_value *key = oa_value_key_at(token->texts, i);
        if (!is_listed(keys, key) &&
            !oa_value_equal(oa_value_at(token->texts, i), oa_value_find(other->texts, key)))
            return oa_value_string(key);
    }
    return NULL;
}

/* A run's stored metadata says whose it is, and that is the metadata which its nodes leave. */
static oa_status check_added(const oa_value *added, const serve_token *token, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(added); i++)
        if (oa_value_find(token->texts, oa_value_at(added, i)))
            return oa_fail(err, OA_ERR_INVALID,
                           "a node sets the metadata \"%.80s\", and so could move a run from or to "
                           "\"%s\"; give the node's entry another key",
                           oa_value_string(oa_value_at(added, i)), token->name);
    return OA_OK;
}

oa_status serve_check_sharing(const serve_pipeline *pipeline, const serve_token *tokens,
                              size_t count, oa_error **err) {
    const oa_value *description = oa_pipeline_describe(pipeline->pipeline);
    const oa_value *keys = oa_value_get(description, "isolate_by");
    for (const serve_token *token = tokens; token < tokens + count; token++) {
        OA_TRY(check_added(oa_value_get(description, "added_metadata"), token, err));
        if (!(token->rights & SERVE_RUN) ||
            count_listed(keys, token) == oa_value_count(token->texts))
            continue;
        for (const serve_token *other = tokens; other < tokens + count; other++) {
            const char *key = weak_key(keys, token, other);
            if (key)
                return oa_fail(err, OA_ERR_INVALID,
                               "\"%s\" could join the sessions of \"%s\", since the pipeline does "
                               "not keep them apart by \"%.80s\"; add that key to its isolate_by",
                               token->name, other->name ? other->name : "OA_SERVE_TOKEN", key);
        }
    }
    return OA_OK;
}
