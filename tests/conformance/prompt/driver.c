/* prompt-management: backends that serve the fixture's prompts, and calls on them and on managers.
 * A `caching` backend uses the library's cache, with a clock that the fixture moves. */
#include "runner.h"

#include <openarmature/sys/prompt_backend.h>

#define MAX_BACKENDS 8

typedef struct source {
    const char *name;
    const oa_value *prompts;
    bool unavailable;
    int64_t reads;
    uint64_t now_ms;
    oa_prompt_backend *backend;
} source;

static source sources[MAX_BACKENDS];
static size_t source_count;

/* What `capture_as` has named: a prompt's record, a rendered prompt or a group. */
static const oa_value *captured;
/* The outcome of the call whose `expected` is being checked. */
static const oa_value *result;
static const oa_error *failure;

static oa_status read_source(const char *name, const oa_prompt_fetch_options *options, void *data,
                             oa_value **record, oa_error **err) {
    source *self = data;
    self->reads++;
    if (self->unavailable)
        return oa_fail(err, OA_ERR_IO, "the store is down");
    const oa_value *named = where(self->prompts, "name", string(name));
    *record = oa_value_ref(oa_value_at(where(named, "label", string(options->label)), 0));
    return OA_OK;
}

static uint64_t read_clock(void *data) {
    return ((source *)data)->now_ms;
}

static void free_backend(void *backend) {
    oa_prompt_backend_free(backend);
}

static void free_manager(void *manager) {
    oa_prompt_manager_free(manager);
}

static void add_source(const fx *spec) {
    if (source_count == MAX_BACKENDS)
        give_up(spec, "too many backends");
    source *self = &sources[source_count++];
    *self = (source){.name = fx_string(fx_get(spec, "name")),
                     .prompts = fx_value(fx_get(spec, "prompts")),
                     .unavailable = fx_bool(fx_get(spec, "simulate_unavailable"))};
    oa_prompt_backend_options options = {.name = self->name,
                                         .data = self,
                                         .cache_ttl_s =
                                             fx_bool(fx_get(spec, "caching")) ? OA_UNLIMITED : 0,
                                         .clock_ms = read_clock};
    MUST(oa_prompt_backend_new(read_source, &options, &self->backend, WHY));
    defer(free_backend, self->backend);
}

static source *find_source(const fx *place, const char *name) {
    for (size_t i = 0; i < source_count; i++)
        if (same(sources[i].name, name))
            return &sources[i];
    give_up(place, "there is no such backend");
}

/* The case's manager under this key. Without a list of backends it has them all. */
static oa_prompt_manager *make_manager(const fx *spec) {
    const fx *names = fx_get(spec, "backends");
    size_t count = names ? fx_count(names) : source_count;
    oa_prompt_backend **backends = scratch(count * sizeof *backends);
    for (size_t i = 0; i < count; i++)
        backends[i] =
            (names ? find_source(names, fx_string(fx_at(names, i))) : &sources[i])->backend;
    const char *resolver = fx_string(fx_get(spec, "label_resolver_ref"));
    const fx *ttl = fx_get(spec, "default_cache_ttl_seconds");
    oa_prompt_manager_options options = {
        .labels = resolver ? fx_value(fx_get(fx_get(fx_case(), resolver), "mapping")) : NULL,
        .cache_ttl_s = (int32_t)fx_int(ttl),
        .has_cache_ttl = ttl ? OA_ON : OA_DEFAULT};
    oa_prompt_manager *manager = NULL;
    MUST(oa_prompt_manager_new(backends, count, &options, &manager, WHY));
    defer(free_manager, manager);
    return manager;
}

static const oa_value *capture(const fx *name) {
    const oa_value *value = oa_value_get(captured, fx_string(name));
    if (!value)
        give_up(name, "nothing was captured under this name");
    return value;
}

static oa_prompt_fetch_options fetch_options(const fx *call) {
    const fx *ttl = fx_get(call, "cache_ttl_seconds");
    return (oa_prompt_fetch_options){.label = fx_string(fx_get(call, "label")),
                                     .cache_ttl_s = (int32_t)fx_int(ttl),
                                     .has_cache_ttl = ttl ? OA_ON : OA_DEFAULT};
}

/* From the backend if there is one, or else from the manager. */
static oa_status fetch(const fx *call, const source *from, oa_prompt_manager *manager,
                       oa_prompt **out, oa_error **err) {
    const char *name = fx_string(fx_get(call, "name"));
    oa_prompt_fetch_options options = fetch_options(call);
    return from ? oa_prompt_backend_fetch(from->backend, name, &options, out, err)
                : oa_prompt_manager_fetch(manager, name, &options, out, err);
}

static oa_status render(const fx *call, oa_prompt_manager *manager, oa_value **out,
                        oa_error **err) {
    OA_AUTO(oa_prompt) prompt = NULL;
    const fx *earlier = fx_get(call, "fetched_prompt_ref");
    MUST(earlier ? oa_prompt_new(capture(earlier), &prompt, WHY)
                 : fetch(fx_get(call, "fetched_prompt"), NULL, manager, &prompt, WHY));
    return oa_prompt_render(prompt, fx_value(fx_get(call, "variables")),
                            fx_value(fx_get(call, "placeholders")), out, err);
}

static oa_status group(const fx *call, oa_value **out, oa_error **err) {
    const fx *names = fx_get(call, "members_refs");
    const oa_value *members = PACK("[]");
    for (size_t i = 0; i < oa_value_count(fx_value(names)); i++)
        push(&members, capture(fx_at(names, i)));
    return oa_prompt_group(fx_string(fx_get(call, "group_name")), members, out, err);
}

static oa_status perform(const fx *call, const char *manager_key, oa_prompt_manager *manager,
                         oa_value **out, oa_error **err) {
    const fx *target = fx_get(call, "target");
    if (fx_is(target, "construct_prompt_group"))
        return group(call, out, err);
    const char *backend = fx_string(fx_get(target, "backend"));
    source *from = backend ? find_source(target, backend) : NULL;
    if (!from && !(manager && (fx_is(target, manager_key) || fx_bool(fx_get(target, "manager")))))
        give_up(target, "there is no such target");
    const fx *operation = fx_get(call, "operation");
    if (from && fx_is(operation, "advance_clock")) {
        from->now_ms += 1000 * (uint64_t)fx_int(fx_get(call, "seconds"));
        return OA_OK;
    }
    if (!from && fx_is(operation, "render"))
        return render(call, manager, out, err);
    oa_prompt_fetch_options options = fetch_options(call);
    if (!from && fx_is(operation, "get"))
        return oa_prompt_manager_get(manager, fx_string(fx_get(call, "name")),
                                     fx_value(fx_get(call, "variables")), &options, out, err);
    if (!fx_is(operation, "fetch"))
        give_up(operation, "there is no such operation");
    OA_AUTO(oa_prompt) prompt = NULL;
    OA_TRY(fetch(call, from, manager, &prompt, err));
    *out = oa_value_ref(oa_prompt_record(prompt));
    return OA_OK;
}

static void run_calls(const fx *spec, const char *prefix) {
    const char *manager_key = text_of("%smanager", prefix);
    const fx *settings = fx_get(spec, manager_key);
    oa_prompt_manager *manager = settings ? make_manager(settings) : NULL;
    FX_EACH (call, fx_get(spec, text_of("%scalls", prefix))) {
        oa_value *value = NULL;
        oa_error *error = NULL;
        oa_status status = perform(call, manager_key, manager, &value, &error);
        result = keep(value);
        failure = keep_error(error);
        if (status != OA_OK && !fx_get(fx_get(call, "expected"), "raises"))
            give_up(call, "it failed: %s", oa_error_summary(failure));
        if (fx_get(call, "capture_as"))
            put(&captured, fx_string(fx_get(call, "capture_as")), result);
        check_assertions(fx_get(call, "expected"));
    }
    result = NULL;
}

static void run_prompts(const fx *spec) {
    FX_EACH (backend, fx_get(spec, "backends"))
        add_source(backend);
    run_calls(spec, "");
    run_calls(spec, "secondary_");
    run_calls(spec, "tertiary_");
    check_assertions(fx_get(spec, "expected"));
    FX_EACH (entry, spec)
        if (strncmp(fx_key(entry), "expected_", strlen("expected_")) == 0)
            check_assertion(entry);
}
REGISTER(driver, NULL, {"prompt-management", run_prompts});

static bool is_non_empty(const fx *expected, const oa_value *holder) {
    const char *hash = oa_value_string(oa_value_get(holder, "rendered_hash"));
    return matches(expected, boolean(hash && *hash), 0, NULL);
}

static const match_rule prompt_rules[] = {
    {"messages", MATCH_EXACT},
    {"variables", MATCH_EXACT},
    {"sampling", MATCH_EXACT},
    {"token_budget", MATCH_EXACT},
    {"observability_entities", MATCH_EXACT},
    {"rendered_hash_non_empty_string", 0, is_non_empty},
    {NULL},
};

/* Within a call, its result. Afterwards, what was captured under the assertion's key. */
static const oa_value *subject(const fx *expected) {
    const char *key = fx_key(expected);
    bool is_own = result && (same(key, "prompt") || same(key, "prompt_result"));
    const oa_value *value = is_own ? result : oa_value_get(captured, key);
    if (!value)
        give_up(expected, "this is neither an assertion nor a captured name");
    return value;
}

static void raises(const fx *expected) {
    expect_error(expected, failure);
}

static const oa_value *call_counts(const fx *expected) {
    (void)expected;
    const oa_value *counts = NULL;
    for (size_t i = 0; i < source_count; i++)
        put(&counts, sources[i].name, integer(sources[i].reads));
    return counts;
}

static const oa_value *secondary_call_count(const fx *expected) {
    return integer(find_source(expected, "secondary")->reads);
}

static void backend_state(const fx *expected) {
    FX_EACH (entry, expected)
        expect(entry, PACK("{s:I}", "source_read_count", find_source(entry, fx_key(entry))->reads));
}

/* Whether every capture in the list has the same thing at `path`, which the first must have. */
static bool agree(const fx *names, const char *path) {
    const oa_value *first = dig(capture(fx_at(names, 0)), path);
    if (!first)
        give_up(names, "the first has no %s", path);
    bool equal = true;
    FX_EACH (name, names)
        equal &= oa_value_equal(first, dig(capture(name), path));
    return equal;
}

static void result_equivalence(const fx *expected) {
    FX_EACH (field, fx_get(expected, "fields_must_match"))
        if (!agree(fx_get(expected, "of"), fx_string(field)))
            complain(field, "the results differ");
    FX_EACH (field, fx_get(expected, "fields_may_differ"))
        agree(fx_get(expected, "of"), fx_string(field));
}

static void rendered_hashes(const fx *expected) {
    bool equal = same(fx_key(expected), "rendered_hash_equal");
    FX_EACH (names, expected)
        if (agree(names, "rendered_hash") != equal)
            complain(names, "the hashes %s", equal ? "differ" : "are equal");
}

static void prompt_group(const fx *expected) {
    const fx *name = fx_get(expected, "of");
    const oa_value *members = oa_value_get(capture(name), "members");
    const oa_value *given = NULL;
    FX_EACH (member, fx_search(fx_case(), "members_refs"))
        push(&given, oa_value_get(capture(member), "rendered_hash"));
    expect(expected,
           PACK("{s:v, s:v, s:v, s:b, s:v}", "of", fx_value(name), "group_name",
                oa_value_get(capture(name), "group_name"), "member_count", count_of(members),
                "member_order_preserved", oa_value_equal(given, pluck(members, "rendered_hash")),
                "member_names", pluck(members, "name")));
}

static void shared_prefix(const fx *expected) {
    const char *path =
        text_of("messages/%d/content", (int)fx_int(fx_get(expected, "message_index")));
    const char *prefix = fx_string(fx_get(expected, "prefix"));
    FX_EACH (name, fx_get(expected, "between")) {
        const char *content = oa_value_string(dig(capture(name), path));
        if (!content || strncmp(content, prefix, strlen(prefix)) != 0)
            complain(name, "its message does not begin with the prefix");
    }
}

static void messages_equal(const fx *expected) {
    FX_EACH (index, fx_get(expected, "message_indices"))
        if (!agree(fx_get(expected, "between"), text_of("messages/%d", (int)fx_int(index))))
            complain(index, "the messages differ");
}

REGISTER(assertion, "prompt-management", {"*", subject, 0, prompt_rules},
         {"raises", .check = raises}, {"backend_call_counts", call_counts},
         {"secondary_backend_call_count", secondary_call_count},
         {"expected_backend_state", .check = backend_state},
         {"result_equivalence", .check = result_equivalence},
         {"rendered_hash_equal", .check = rendered_hashes},
         {"rendered_hash_different", .check = rendered_hashes},
         {"prompt_group", .check = prompt_group},
         {"expected_shared_prefix", .check = shared_prefix},
         {"expected_message_equal", .check = messages_equal});
