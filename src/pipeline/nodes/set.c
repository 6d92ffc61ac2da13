/* Loads and runs a `set` node, which writes fields from templates. node.c calls it. All the
 * templates read the state as the node received it. */
#include "pipeline/nodes/node.h"

#include "graph/build/builder.h"

static oa_status run(oa_step *step, oa_error **err) {
    return oa__update_write(oa_step_data(step), step, NULL, err);
}

oa_status oa__add_set_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    const oa__templated *update = NULL;
    OA_TRY(oa__update_load(part, body, NULL, &update, err));
    oa_builder_add_node(part->builder, name, run, (void *)update);
    oa__builder_mark_computation(part->builder, name);
    return OA_OK;
}
