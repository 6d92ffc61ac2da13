/* Turns the keys that wrap any node into middleware, for node.c and the nodes that hold graphs.
 * From the outside in they are `metadata`, `on_failure`, `retry` and `timeout_s`. So a timeout is
 * for one attempt, and `on_failure` follows the last. */
#include "base/error.h"
#include "pipeline/nodes/node.h"
#include "provider/failure.h"

#include <string.h>

static const oa__key_rule on_failure_rules[] = {
    {"set", OA__MAP,
     .help = "The fields to write. Templates also see `error.category`, `.type`, `.message` and "
             "`.node`."},
    {0},
};

const oa__key_rule oa__wrapper_rules[] = {
    {"metadata", OA__MAP,
     .help = "Entries added to the caller's metadata from here on. They are exported whatever the "
             "privacy flags say."},
    {"on_failure", OA__MAP, .help = "What to write after the last attempt fails, before going on.",
     .map = OA__KEYS("on_failure", on_failure_rules)},
    {"retry", OA__MAP,
     .help = "Try again after a transient failure, a timeout or a failed command.",
     .map = &oa__retry_map},
    {"timeout_s", OA__POSITIVE, .help = "Seconds for each attempt."},
    {0},
};

OA__DEFINE_RELEASE(oa_middleware);

static oa_status add(const oa__part *part, oa__wrappers *wrappers, oa_middleware *middleware,
                     oa_error **err) {
    wrappers->items[wrappers->count++] = middleware;
    return oa__arena_keep(part->loader->arena, middleware, release_oa_middleware, err);
}

static oa_status tag(oa_step *step, oa_error **err) {
    OA_AUTO(oa_value) entries = NULL;
    OA_TRY(oa__templated_render(oa_step_data(step), oa_step_state(step), NULL, &entries, err));
    OA_TRY(oa_step_add_metadata(step, entries, err));
    return oa_step_next(step, NULL, err);
}

static oa_status add_metadata(const oa__part *part, oa__item *item, oa__wrappers *wrappers,
                              oa_error **err) {
    const oa__templated *entries = NULL;
    OA_TRY(oa__templated_load(part, item, OA__TEMPLATE_VALUE, &entries, err));
    for (size_t i = 0; i < item->count; i++) {
        /* What a template will give is unknown, but its key can be judged now. */
        const oa_value *value = oa__templated_constant(oa__templated_at(entries, i));
        oa__item *key = item->entries[i].key;
        OA_AUTO(oa_value) entry = NULL;
        OA_TRY(oa_value_put(&entry, key->text, value ? value : key->text, err));
        OA_TRY(oa__locate_error(part->loader, key, oa_metadata_check(entry, err), err));
        OA_TRY(oa_value_append(&part->loader->added_metadata, key->text, err));
    }
    return add(part, wrappers, oa_middleware_new(tag, (void *)entries, NULL), err);
}

static bool is_recoverable(const oa_step *step, const oa_error *error) {
    (void)step;
    return !oa__error_needs_a_person(error);
}

static oa_status recover(oa_step *step, const oa_error *error, oa_error **err) {
    const char *category = oa_error_derived_category(error);
    const oa_error *cause = oa_error_classify(error) ? oa_error_classify(error) : error;
    size_t length = 0;
    const char *message = oa__error_text(cause, &length);
    OA_AUTO(oa_value) extra = oa_value_pack(
        "{s:{s:s, s:s, s:t, s:s}}", "error", "category", category ? category : "node_exception",
        "type", oa_error_type(cause), "message", oa_value_new_text(message, length), "node",
        oa_step_node_name(step));
    OA_TRY(oa__made(extra, err));
    return oa__update_write(oa_step_data(step), step, extra, err);
}

static oa_status add_on_failure(const oa__part *part, const char *name, oa__item *item,
                                oa__wrappers *wrappers, oa_error **err) {
    static const char *const names[] = {"error", NULL};
    const oa__templated *update = NULL;
    OA_TRY(oa__read_keys(part, item, on_failure_rules, NULL, err));
    OA_TRY(oa__update_load(part, oa__given(item, "set"),
                           &(oa__templated_options){.extra_names = names}, &update, err));
    oa_isolation_options options = {.event_name = name,
                                    .degrade = recover,
                                    .predicate = is_recoverable,
                                    .data = (void *)update};
    return add(part, wrappers, oa_middleware_new_isolation(&options), err);
}

static uint64_t fixed_backoff_ms(const oa_step *step) {
    return oa__setting_ms(oa_step_data(step), "backoff_s");
}

static const oa__key_rule retry_rules[] = {
    {"max_attempts", OA__COUNTING, OA__EXPANDED,
     .help = "The number of attempts, the first included: 3 by default."},
    {"backoff_s", OA__AMOUNT, OA__EXPANDED,
     .help =
         "Seconds between attempts. By default random, up to a bound that doubles from 1 to 30."},
    {0},
};
const oa__key_map oa__retry_map = {"retry", retry_rules};

oa_status oa__load_retry(const oa__part *part, oa__item *item, unsigned flags,
                         oa_retry_options *out, oa_error **err) {
    oa__key_rule rules[] = {retry_rules[0], retry_rules[1], {0}};
    rules[0].flags = rules[1].flags = flags;
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(part, item, rules, &settings, err));
    *out = (oa_retry_options){.max_attempts = oa__setting_count(settings, "max_attempts"),
                              .backoff_ms =
                                  oa_value_get(settings, "backoff_s") ? fixed_backoff_ms : NULL,
                              .data = (void *)settings};
    return OA_OK;
}

/* A command cannot say whether its failure will pass, so asking for `retry` says that it may. */
static bool is_worth_retrying(const oa_step *step, const oa_error *error) {
    const char *type = oa_error_type(oa_error_classify(error));
    bool command_failed =
        type && (!strcmp(type, "command_failed") || !strcmp(type, "command_timeout"));
    return (command_failed || oa_error_is_transient(error)) && is_recoverable(step, error);
}

oa_status oa__add_retry(const oa__part *part, oa__item *item, oa__wrappers *wrappers,
                        oa_error **err) {
    if (!item)
        return OA_OK;
    oa_retry_options options = {0};
    OA_TRY(oa__load_retry(part, item, 0, &options, err));
    options.classifier = is_worth_retrying;
    return add(part, wrappers, oa_middleware_new_retry(&options), err);
}

oa_status oa__load_wrappers(const oa__part *part, const char *name, oa__item *map,
                            const oa_value *settings, oa__wrappers *out, oa_error **err) {
    if (oa__given(map, "metadata"))
        OA_TRY(add_metadata(part, oa__given(map, "metadata"), out, err));
    if (oa__given(map, "on_failure"))
        OA_TRY(add_on_failure(part, name, oa__given(map, "on_failure"), out, err));
    if (!oa__yaml_key(map, "agent")) /* which retries each of its turns */
        OA_TRY(oa__add_retry(part, oa__given(map, "retry"), out, err));
    uint64_t timeout_ms = oa__setting_ms(settings, "timeout_s");
    return timeout_ms ? add(part, out, oa_middleware_new_timeout(timeout_ms), err) : OA_OK;
}
