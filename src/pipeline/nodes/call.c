/* Loads a `call` node, which runs a function of the host program. node.c calls it. The function
 * must be in the options of the load, unless those allow it to be missing. */
#include "pipeline/dry_run.h"
#include "pipeline/nodes/node.h"

static oa_status run_missing(oa_step *step, oa_error **err) {
    return oa_fail(err, OA_ERR_NOT_FOUND, "no function is registered for the node \"%s\"",
                   oa_step_node_name(step));
}

static oa_status run_dry(oa_step *step, oa_error **err) {
    return oa__dry_run_stop(oa_step_data(step), oa_value_pack("{s:b}", "function", true), err);
}

oa_status oa__add_call_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    oa__loader *loader = part->loader;
    OA_AUTO(oa_value) known = NULL;
    for (size_t i = 0; i < loader->options.function_count; i++) {
        const oa_pipeline_function *given = &loader->options.functions[i];
        if (!given->name || !given->function)
            return oa_fail(err, OA_ERR_INVALID, "functions[%zu] needs a name and a function", i);
        if (oa__value_is(body->text, given->name)) {
            if (loader->dry_run)
                oa_builder_add_node(part->builder, name, run_dry, loader->dry_run);
            else
                oa_builder_add_node(part->builder, name, given->function, given->data);
            return OA_OK;
        }
        OA_TRY(oa_value_append_take(&known, OA_TEMP(oa_value_new_string(given->name)), err));
    }
    if (body->text && loader->options.allow_missing_functions == OA_ON) {
        oa_builder_add_node(part->builder, name, run_missing, NULL);
        return oa_value_append(&loader->missing_functions, body->text, err);
    }
    if (body->text && !known)
        return oa__refuse(loader, body, err,
                          "the function \"%s\" is not registered; only a host program that gives "
                          "it to oa_pipeline_load() can run this file",
                          oa__text_of(body));
    return oa__look_up(loader, body, "function", known, NULL, err);
}
