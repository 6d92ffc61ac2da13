/* Loads a `fan_out` node, which runs an entry of `graphs` many times at once (pipeline-utilities
 * §9). node.c calls it. */
#include "graph/build/builder.h"
#include "pipeline/nodes/node.h"

typedef struct figures {
    const oa__templated *count;
    const oa__templated *concurrency;
} figures;

static const char *const on_empty_choices[] = {
    [OA_ON_EMPTY_RAISE] = "raise", [OA_ON_EMPTY_NOOP] = "noop", NULL};

static const oa__key_rule rules[] = {
    {"graph", OA__TEXT, OA__REQUIRED, .help = "An entry of `graphs`."},
    {"items_field", OA__FIELD,
     .help = "The parent's list, for each item of which an instance runs."},
    {"item_field", OA__TEXT, .help = "The graph's field that gets the item."},
    {"count", OA__ANY, .help = "A number of instances, in place of `items_field`.",
     .keywords = "{type: [integer, string]}"},
    {"collect_field", OA__TEXT, OA__REQUIRED,
     .help = "The graph's field that holds an instance's result."},
    {"target_field", OA__FIELD, OA__REQUIRED,
     .help = "The parent's field for the list of results, in order."},
    {"concurrency", OA__ANY, .help = "How many run at once: 10 by default, or `null` for all.",
     .keywords = "{type: [integer, string, 'null']}"},
    {"error_policy", OA__TEXT,
     .help = "`fail_fast` (the default) stops at the first failure; `collect` goes on.",
     .choices = oa__error_policies},
    {"errors_field", OA__FIELD,
     .help = "With `collect`, the parent's field for the list of failures."},
    {"on_empty", OA__TEXT,
     .help = "What no items means: a failure (`raise`, the default) or nothing to do.",
     .choices = on_empty_choices},
    {"count_field", OA__FIELD, .help = "The parent's field for the number of instances."},
    {"inputs", OA__TEXT_MAP,
     .help = "Maps the graph's fields to the parent's fields that fill them."},
    {"extra_outputs", OA__TEXT_MAP,
     .help = "Maps more of the parent's fields to the graph's fields."},
    {"instance_middleware", OA__MAP, .help = "Applies to each instance, over its own fields.",
     .map = OA__KEYS("instance_middleware", oa__wrapper_rules)},
    {"detached", OA__BOOL, .help = "Give it a trace of its own."},
    {0},
};
const oa__key_map oa__fan_out_map = {"fan_out", rules};

static oa_status work_out(const oa__templated *templated, const oa_value *state, int64_t *out,
                          oa_error **err) {
    OA_AUTO(oa_value) figure = NULL;
    OA_TRY(oa__templated_render_as(templated, state, OA_KIND_INT, &figure, err));
    *out = oa_value_int(figure);
    return OA_OK;
}

static oa_status count(const oa_value *state, void *data, int64_t *out, oa_error **err) {
    return work_out(((const figures *)data)->count, state, out, err);
}

static oa_status concurrency(const oa_value *state, void *data, int64_t *out, oa_error **err) {
    return work_out(((const figures *)data)->concurrency, state, out, err);
}

static oa_status load_figure(const oa__part *part, oa__item *item, int least,
                             const oa__templated **out, oa_error **err) {
    OA_TRY(oa__templated_load_as(part, item, OA_KIND_INT, out, err));
    const oa_value *constant = oa__templated_constant(*out);
    if (constant && oa_value_int(constant) < least)
        return oa__refuse(part->loader, item, err, "this must be at least %d", least);
    return OA_OK;
}

static oa_status load_figures(const oa__part *part, oa__item *body, oa_fan_out_options *options,
                              oa_error **err) {
    figures *made = OA__ARENA_NEW(part->loader->arena, figures);
    OA_TRY(oa__made(made, err));
    OA_TRY(load_figure(part, oa__given(body, "count"), 0, &made->count, err));
    OA_TRY(load_figure(part, oa__given(body, "concurrency"), 1, &made->concurrency, err));
    options->data = made;
    options->count_fn = made->count ? count : NULL;
    options->concurrency_fn = made->concurrency ? concurrency : NULL;
    if (!made->concurrency && oa__yaml_get(body, "concurrency"))
        options->concurrency = OA_UNBOUNDED;
    /* Otherwise a later instance might be the first to make its request. */
    if (part->loader->dry_run) {
        options->concurrency_fn = NULL;
        options->concurrency = 1;
    }
    return OA_OK;
}

static oa_status load_policies(const oa__part *part, oa__item *body, const oa_value *settings,
                               oa_fan_out_options *options, oa_error **err) {
    size_t on_empty = OA_ON_EMPTY_RAISE;
    OA_TRY(oa__read_choice(part, body, settings, "on_empty", on_empty_choices, &on_empty, err));
    options->on_empty = (oa_on_empty)on_empty;
    return oa__read_error_policy(part, body, settings, &options->error_policy, err);
}

static oa_status load_instance(const oa__part *child, const char *name, oa__item *body,
                               oa__wrappers *wrappers, oa_error **err) {
    if (oa__given(body, "item_field"))
        OA_TRY(oa__check_field(child, oa__given(body, "item_field"), err));
    OA_TRY(oa__check_field(child, oa__given(body, "collect_field"), err));
    oa__item *middleware = oa__given(body, "instance_middleware");
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(child, middleware, oa__wrapper_rules, &settings, err));
    return oa__load_wrappers(child, name, middleware, settings, wrappers, err);
}

/* An extra output that `on_failure` leaves out is null (§9.3), which keeps its place in a list, but
 * would blank a field that each instance replaces. */
static oa_status check_degraded_outputs(const oa__part *part, oa__item *body, oa_error **err) {
    oa__item *on_failure = oa__given(oa__given(body, "instance_middleware"), "on_failure");
    oa__item *outputs = oa__given(body, "extra_outputs");
    if (!on_failure || !oa__builder_is_open(part->builder))
        return OA_OK;
    const oa__fields *fields = &part->builder->graph->fields;
    for (size_t i = 0; i < oa__count_of(outputs); i++) {
        oa__yaml_entry output = outputs->entries[i];
        const oa__state_field *field = &fields->items[oa__fields_find(fields, output.key->text)];
        if (field->reduction.reducer->update_kind != OA_KIND_LIST &&
            !oa__yaml_key(oa__given(on_failure, "set"), oa__text_of(output.node)))
            return oa__refuse(
                part->loader, on_failure, err,
                "this must set \"%s\", or a failed instance would write null to \"%s\"",
                oa__text_of(output.node), oa__text_of(output.key));
    }
    return OA_OK;
}

oa_status oa__add_fan_out_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    const oa_value *settings = NULL;
    const oa__part *child = NULL;
    oa__wrappers wrappers = {0};
    OA_TRY(oa__read_keys(part, body, rules, &settings, err));
    OA_TRY(oa__part_find(part->loader, oa__given(body, "graph"), &child, err));
    OA_TRY(oa__check_projections(part, child, body, "extra_outputs", err));
    OA_TRY(oa__check_target(part, body, "target_field", OA_KIND_LIST, err));
    OA_TRY(oa__check_target(part, body, "count_field", OA_KIND_INT, err));
    OA_TRY(load_instance(child, name, body, &wrappers, err));
    OA_TRY(check_degraded_outputs(part, body, err));
    oa_fan_out_options options = {.items_field = oa__setting_text(settings, "items_field"),
                                  .item_field = oa__setting_text(settings, "item_field"),
                                  .collect_field = oa__setting_text(settings, "collect_field"),
                                  .target_field = oa__setting_text(settings, "target_field"),
                                  .count_field = oa__setting_text(settings, "count_field"),
                                  .errors_field = oa__setting_text(settings, "errors_field"),
                                  .inputs = oa_value_get(settings, "inputs"),
                                  .extra_outputs = oa_value_get(settings, "extra_outputs"),
                                  .instance_middleware = wrappers.items,
                                  .instance_middleware_count = wrappers.count,
                                  .detached = oa__setting_switch(settings, "detached")};
    OA_TRY(load_figures(part, body, &options, err));
    OA_TRY(load_policies(part, body, settings, &options, err));
    oa_builder_add_fan_out(part->builder, name, child->graph, &options);
    return OA_OK;
}
