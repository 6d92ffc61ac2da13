/* A node is its directives, run in order. These are the plain ones. */
#include "parts.h"

static const node_directive *directive_of(const fx *entry) {
    const node_directive *found = FIND(node_directive, fx_key(entry));
    if (!found && !FIND(llm_directive, fx_key(entry)))
        give_up(entry, "no node directive has this name");
    return found;
}

oa_status run_directives(oa_step *step, const fx *directives, oa_error **err) {
    FX_EACH (entry, directives) {
        const node_directive *directive = directive_of(entry);
        if (!directive || !directive->run)
            continue;
        record("directives_run", string(fx_path(entry)));
        OA_TRY(directive->run(step, fx_get(directives, fx_key(entry)), err));
    }
    return OA_OK;
}

static struct plan {
    const struct plan *earlier;
    const fx *directives;
} const *plans;

void plan_directives(const fx *directives) {
    FX_EACH (entry, directives)
        directive_of(entry);
    struct plan *plan = scratch(sizeof *plan);
    *plan = (struct plan){plans, directives};
    plans = plan;
}

static void excuse_unreached_directives(void) {
    for (const struct plan *plan = plans; plan; plan = plan->earlier)
        FX_EACH (entry, plan->directives) {
            const node_directive *directive = directive_of(entry);
            if (directive && directive->run &&
                !contains(recorded("directives_run"), string(fx_path(entry))))
                fx_value(entry);
        }
}

REGISTER(epilogue, NULL, {"unreached directives", excuse_unreached_directives});

static bool is_outer(const fx *node) {
    return fx_parent(fx_parent(node)) == outer_graph();
}

static void record_call(const oa_step *step, const fx *node) {
    record(of_run("calls"),
           PACK("{s:s, s:b, s:i, s:v}", "node", fx_key(node), "outer", is_outer(node),
                "attempt_index", (int)oa_step_attempt_index(step), "state", oa_step_state(step)));
}

const oa_value *run_calls(void) {
    return recorded(of_run("calls"));
}

static oa_status body(oa_step *step, oa_error **err) {
    record_call(step, oa_step_data(step));
    return run_directives(step, oa_step_data(step), err);
}

/* A composite node has no body of ours to record it. */
static oa_status record_composite(oa_step *step, oa_error **err) {
    record_call(step, oa_step_data(step));
    return oa_step_next(step, NULL, err);
}

void add_node(oa_builder *builder, const fx *node) {
    const char *name = fx_key(node);
    bool composite = false;
    plan_directives(fx_get(fx_parent(node), name));
    FX_EACH (entry, node) {
        const node_directive *directive = directive_of(entry);
        if (directive && directive->add) {
            directive->add(builder, name, entry);
            composite = true;
        }
    }
    if (!composite)
        oa_builder_add_node(builder, name, body, (void *)node);
    FX_EACH (entry, node) {
        const node_directive *directive = directive_of(entry);
        if (directive && directive->wrap)
            directive->wrap(builder, name, entry);
    }
    if (composite && is_outer(node) && fx_search(fx_case(), "execution_order"))
        oa_builder_add_middleware(
            builder, name,
            keep_middleware(oa_middleware_new(record_composite, (void *)node, NULL)));
}

oa_status write_computed(oa_step *step, const oa_value *update, oa_error **err) {
    EACH (value, update) {
        const oa_value *field = oa_value_find(oa_step_state(step), value);
        OA_TRY(oa_step_write(step, oa_value_string(oa_value_key_at(update, value_index)),
                             field ? field : value, err));
    }
    return OA_OK;
}

static oa_status update(oa_step *step, const fx *argument, oa_error **err) {
    return oa_step_write_all(step, fx_value(argument), err);
}

static oa_status write_product(oa_step *step, const char *field, const char *source, int64_t factor,
                               oa_error **err) {
    const oa_value *value = oa_step_get(step, source);
    return oa_step_write(step, field, factor == 1 ? value : integer(oa_value_int(value) * factor),
                         err);
}

static oa_status update_from_field(oa_step *step, const fx *argument, oa_error **err) {
    const fx *multiplier = fx_get(argument, "multiplier");
    FX_EACH (entry, argument)
        if (entry != multiplier)
            OA_TRY(write_product(step, fx_key(entry), fx_string(entry),
                                 multiplier ? fx_int(multiplier) : 1, err));
    return OA_OK;
}

static oa_status update_from_state(oa_step *step, const fx *argument, oa_error **err) {
    FX_EACH (entry, argument)
        if (fx_is(entry, "input_times_two"))
            OA_TRY(write_product(step, fx_key(entry), "input", 2, err));
    return OA_OK;
}

static oa_status noop(oa_step *step, const fx *argument, oa_error **err) {
    (void)step, (void)err;
    fx_bool(argument);
    return OA_OK;
}

static oa_status sleep_ms(oa_step *step, const fx *argument, oa_error **err) {
    oa_status status = oa_cancel_sleep(oa_step_cancel(step), (uint64_t)fx_int(argument), err);
    if (status == OA_ERR_CANCELLED)
        record(of_run("cancelled"), string(oa_step_node_name(step)));
    return status;
}

static oa_status emit_log(oa_step *step, const fx *argument, oa_error **err) {
    static const oa_log_level levels[] = {OA_LOG_INFO, OA_LOG_DEBUG, OA_LOG_WARNING, OA_LOG_ERROR};
    (void)err;
    oa_step_log(step, levels[fx_choice(fx_get(argument, "level"), "INFO|DEBUG|WARNING|ERROR")],
                fx_string(fx_get(argument, "message")), NULL);
    return OA_OK;
}

REGISTER(node_directive, NULL, {"update", update}, {"update_pure", update},
         {"update_from_field", update_from_field}, {"update_pure_from_state", update_from_state},
         {"noop", noop}, {"sleep_ms", sleep_ms}, {"emits_log", emit_log});
