/* Makes scopes, with their trace and span ids, and gives the accessors that observers use. The
 * engine fills a scope in before any event shows it, so readers take no lock. */
#include "graph/events/scope.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"

#include <string.h>

/* 00-<trace id>-<span id>-<flags> */
enum {
    TRACE_ID_AT = 3,
    SPAN_ID_AT = TRACE_ID_AT + 2 * OA_TRACE_ID_BYTES + 1,
    FLAGS_AT = SPAN_ID_AT + 2 * OA_SPAN_ID_BYTES + 1,
    TRACEPARENT_LENGTH = FLAGS_AT + 2,
    FLAG_SAMPLED = 0x01,
    KNOWN_FLAGS = 0x03,
    FORBIDDEN_VERSION = 0xff,
};

typedef struct root {
    oa_scope scope;
    oa__identity identity;
} root;

static bool read_id(const char *text, size_t count, uint8_t *out) {
    static const uint8_t zero[OA_TRACE_ID_BYTES];
    return text[-1] == '-' && oa__hex_decode(text, count, out) && memcmp(out, zero, count) != 0;
}

static bool read_traceparent(const char *text, oa_scope *scope) {
    uint8_t version = 0;
    if (!text || strnlen(text, TRACEPARENT_LENGTH) < TRACEPARENT_LENGTH ||
        !oa__hex_decode(text, 1, &version) || version == FORBIDDEN_VERSION)
        return false;
    char after = text[TRACEPARENT_LENGTH];
    return (after == '\0' || (version > 0 && after == '-')) &&
           read_id(text + TRACE_ID_AT, OA_TRACE_ID_BYTES, scope->trace_id) &&
           read_id(text + SPAN_ID_AT, OA_SPAN_ID_BYTES, scope->identity->remote_parent) &&
           text[FLAGS_AT - 1] == '-' &&
           oa__hex_decode(text + FLAGS_AT, 1, &scope->identity->trace_flags);
}

void oa__scope_traceparent(const oa_scope *scope, char out[OA_TRACEPARENT_SIZE]) {
    out[0] = out[1] = '0';
    oa__hex_encode(scope->trace_id, OA_TRACE_ID_BYTES, out + TRACE_ID_AT);
    oa__hex_encode(scope->span_id, OA_SPAN_ID_BYTES, out + SPAN_ID_AT);
    oa__hex_encode(&scope->identity->trace_flags, 1, out + FLAGS_AT);
    out[TRACE_ID_AT - 1] = out[SPAN_ID_AT - 1] = out[FLAGS_AT - 1] = '-';
}

oa_scope *oa__scope_new_root(const char *traceparent) {
    root *made = oa__alloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (root){.scope = {.refs = 1, .identity = &made->identity, .kind = OA_SCOPE_INVOCATION}};
    oa__identity *identity = &made->identity;
    identity->has_remote_parent = read_traceparent(traceparent, &made->scope);
    identity->trace_flags &= KNOWN_FLAGS;
    if (!identity->has_remote_parent) {
        oa__unique_bytes(made->scope.trace_id, OA_TRACE_ID_BYTES);
        identity->trace_flags = FLAG_SAMPLED;
    }
    oa__unique_bytes(made->scope.span_id, OA_SPAN_ID_BYTES);
    made->scope.start_ns = oa__wall_clock_ns();
    identity->clock_offset_ns = made->scope.start_ns - oa__monotonic_ns();
    return &made->scope;
}

oa_scope *oa__scope_new(oa_scope *parent, oa_scope_kind kind, const oa_value *node) {
    oa_scope *scope = oa__alloc(sizeof *scope);
    if (!scope)
        return NULL;
    *scope = (oa_scope){.refs = 1,
                        .parent = oa__scope_ref(parent),
                        .identity = parent->identity,
                        .kind = kind,
                        .attempt = parent->attempt,
                        .step = parent->step,
                        .start_ns = oa__scope_now_ns(parent),
                        .node = oa_value_ref(node)};
    if (kind == OA_SCOPE_INVOCATION)
        oa__unique_bytes(scope->trace_id, OA_TRACE_ID_BYTES);
    else
        memcpy(scope->trace_id, parent->trace_id, OA_TRACE_ID_BYTES);
    oa__unique_bytes(scope->span_id, OA_SPAN_ID_BYTES);
    return scope;
}

oa_scope *oa__scope_new_silent(oa_scope *parent, const oa_value *node) {
    oa_scope *scope = oa__scope_new(parent, OA_SCOPE_NODE, node);
    if (scope) {
        scope->silent = true;
        memcpy(scope->span_id, parent->span_id, OA_SPAN_ID_BYTES);
    }
    return scope;
}

oa_scope *oa__scope_ref(oa_scope *scope) {
    oa__retain(&scope->refs);
    return scope;
}

static void identity_clear(oa__identity *identity) {
    oa_value_free(identity->run_id);
    oa_value_free(identity->invocation_id);
    oa_value_free(identity->correlation_id);
    oa_value_free(identity->session_id);
    oa_value_free(identity->tracestate);
    oa_value_free(identity->trace_name);
}

void oa_scope_free(oa_scope *scope) {
    while (scope && oa__release(&scope->refs)) {
        oa_scope *parent = scope->parent;
        if (!parent)
            identity_clear(scope->identity);
        oa_value_free(scope->node);
        oa_value_free(scope->name);
        oa_value_free(scope->graph_name);
        oa_value_free(scope->parent_state);
        oa_value_free(scope->pending_metadata);
        oa_value_free(scope->metadata_changes);
        oa_value_free(scope->metadata_changes_below);
        oa__quotable_list_clear(&scope->quotable);
        oa__free(scope);
        scope = parent;
    }
}

const oa_scope *oa__scope_visible(const oa_scope *scope) {
    while (scope && scope->silent)
        scope = scope->parent;
    return scope;
}

bool oa__scope_is_call(const oa_scope *scope) {
    return oa_scope_get_kind(scope) >= OA_SCOPE_LLM && oa_scope_get_kind(scope) <= OA_SCOPE_TOOL;
}

uint64_t oa__scope_now_ns(const oa_scope *scope) {
    return oa__monotonic_ns() + scope->identity->clock_offset_ns;
}

oa_scope_kind oa_scope_get_kind(const oa_scope *scope) {
    return scope->kind;
}

const oa_scope *oa_scope_parent(const oa_scope *scope) {
    return oa__scope_visible(scope->parent);
}

const char *oa_scope_name(const oa_scope *scope) {
    const oa_value *name = scope->kind == OA_SCOPE_INVOCATION ? scope->graph_name : scope->name;
    const char *text = oa_value_string(name ? name : scope->node);
    return text ? text : "";
}

const char *oa_scope_graph_name(const oa_scope *scope) {
    return oa_value_string(scope->graph_name);
}

uint64_t oa_scope_start_time_ns(const oa_scope *scope) {
    return scope->start_ns;
}

const uint8_t *oa_scope_trace_id(const oa_scope *scope) {
    return scope->trace_id;
}

const uint8_t *oa_scope_span_id(const oa_scope *scope) {
    return scope->span_id;
}

const uint8_t *oa_scope_parent_span_id(const oa_scope *scope) {
    if (scope->parent)
        return scope->kind == OA_SCOPE_INVOCATION ? NULL : scope->parent->span_id;
    return scope->identity->has_remote_parent ? scope->identity->remote_parent : NULL;
}

uint8_t oa_scope_trace_flags(const oa_scope *scope) {
    return scope->identity->trace_flags;
}
