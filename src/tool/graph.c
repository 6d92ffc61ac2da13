/* A tool that runs a graph, which users and pipeline files make through tool.h and the agent adds
 * to its own graph. A subgraph's state crosses by the names of its parent's fields, so the agent
 * gets a carrier field for each of the graph's. Those are filled only on the way in and out, and
 * stay null in the saved state. */
#include "tool/graph.h"

#include "base/options.h"
#include "base/suggest.h"
#include "base/value/builders.h"
#include "graph/build/definition.h"
#include "graph/events/call.h"
#include "tool/tool.h"

typedef struct graph_tool {
    oa_graph *graph;
    char *node;
    oa_value *carriers; /* a map from each of the graph's fields, in order, to its carrier */
    oa_value *output;   /* a list of fields, or NULL */
} graph_tool;

static void graph_tool_free(void *data) {
    graph_tool *self = data;
    if (!self)
        return;
    oa_graph_free(self->graph);
    oa__free(self->node);
    oa_value_free(self->carriers);
    oa_value_free(self->output);
    oa__free(self);
}
OA_DEFINE_AUTO(graph_tool);

const char *oa__graph_tool_node(const oa_tool *tool) {
    return ((const graph_tool *)tool->data)->node;
}

oa_status oa__graph_tool_add_node(const oa_tool *tool, oa_builder *builder, oa_error **err) {
    const graph_tool *self = tool->data;
    OA_AUTO(oa_value) outputs = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(self->carriers); i++) {
        const oa_value *carrier = oa_value_at(self->carriers, i);
        oa_builder_add_field(builder, oa_value_string(carrier), "any",
                             &(oa_field_options){.default_json = "null"});
        OA_TRY(oa_value_put(&outputs, carrier, oa_value_key_at(self->carriers, i), err));
    }
    oa_builder_add_subgraph(builder, self->node, self->graph,
                            &(oa_subgraph_options){.inputs = self->carriers, .outputs = outputs});
    return OA_OK;
}

static const oa_value *last_value(const graph_tool *self, const oa_step *step,
                                  const oa_value *field) {
    return oa_step_written(step, oa_value_string(oa_value_find(self->carriers, field)));
}

/* A name such as `_handoff` is a graph's own bookkeeping. */
static bool is_usual_output(const oa_tool *tool, const oa_value *field) {
    return oa_value_string(field)[0] != '_' && !oa__declares(tool->parameters, field) &&
           !oa_value_find(oa__policy_bound(tool->policy), field);
}

static oa_status gather_result(const oa_tool *tool, const oa_step *step, oa_value **out,
                               oa_error **err) {
    const graph_tool *self = tool->data;
    OA_AUTO(oa_value) fields = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(self->output ? self->output : self->carriers); i++) {
        const oa_value *name =
            self->output ? oa_value_at(self->output, i) : oa_value_key_at(self->carriers, i);
        if (self->output || is_usual_output(tool, name))
            OA_TRY(oa_value_put(&fields, name, last_value(self, step, name), err));
    }
    *out = oa_value_ref(oa_value_count(fields) == 1 ? oa_value_at(fields, 0) : fields);
    return OA_OK;
}

oa_status oa__graph_tool_run(const oa_tool *tool, const oa_tool_request *request,
                             oa_tool_call *shown, oa_value **out, oa_error **err) {
    const graph_tool *self = tool->data;
    OA_AUTO(oa_value) state = oa_value_ref(oa_step_state(request->step));
    for (size_t i = 0; i < oa_value_count(self->carriers); i++) {
        const oa_value *given =
            oa_value_find(request->arguments, oa_value_key_at(self->carriers, i));
        OA_TRY(oa_value_put(&state, oa_value_at(self->carriers, i),
                            given ? given : oa_value_at(self->graph->fields.defaults, i), err));
    }
    OA_TRY(oa__tool_call_enclose_next(shown, request->step, state, err));
    oa_status status = gather_result(tool, request->step, out, err);
    oa_step_discard(request->step, NULL);
    return status;
}

/* The tool's function, which only a call from outside an agent reaches. */
static oa_status refuse_call(const oa_tool_request *request, oa_value **out, oa_error **err) {
    (void)request, (void)out;
    return oa_fail(err, OA_ERR_UNSUPPORTED,
                   "only an agent can call a graph as a tool; elsewhere make it a subgraph");
}

static oa_status check_field(const oa_graph *graph, const oa_value *name, oa_error **err) {
    if (oa_value_string(name) && oa_value_find(graph->fields.defaults, name))
        return OA_OK;
    return oa__fail_unknown("field of the graph",
                            oa_value_string(name) ? oa_value_string(name) : "",
                            graph->fields.defaults, err);
}

static oa_status check_bound(const oa_tool *tool, const oa_value *name, oa_error **err) {
    return check_field(tool->graph, name, err);
}

/* A run's files are those that it began with, so one can only be bound, as the value that the
 * caller's state has. NULL if memory ran out. */
static oa_value *schema_of(const oa__type *type) {
    return oa__type_holds_file(type) ? oa_value_new_map() : oa__type_schema(type);
}

/* Makes a field a required parameter. What the author said of it is laid over its type. */
static oa_status require(const oa_value *name, oa_value *type, oa_value **properties,
                         oa_value **required, oa_error **err) {
    OA_AUTO(oa_value) schema = type;
    OA_TRY(oa__made(schema, err));
    OA_TRY(oa_value_extend(&schema, oa_value_find(*properties, name), err));
    OA_TRY(oa_value_put(properties, name, schema, err));
    for (size_t i = 0; i < oa_value_count(*required); i++)
        if (oa_value_equal(oa_value_at(*required, i), name))
            return OA_OK;
    return oa_value_append(required, name, err);
}

/* No other argument is allowed, since it could set a field that a `suspend` waits for. */
static oa_status make_parameters(const oa_graph *graph, const oa_value *given, oa_value **out,
                                 oa_error **err) {
    OA_AUTO(oa_value) properties = oa_value_new_map();
    OA_AUTO(oa_value) required = oa_value_new_list();
    OA_TRY(oa_value_extend(&properties, oa_value_get(given, "properties"), err));
    OA_TRY(oa_value_extend(&required, oa_value_get(given, "required"), err));
    for (size_t i = 0; i < oa_value_count(properties); i++)
        OA_TRY(check_field(graph, oa_value_key_at(properties, i), err));
    for (size_t i = 0; i < graph->fields.count; i++) {
        const oa_value *name = oa__fields_name(&graph->fields, i);
        if (graph->fields.items[i].required)
            OA_TRY(
                require(name, schema_of(graph->fields.items[i].type), &properties, &required, err));
        else if (graph->is_agent && oa__value_is(name, "user"))
            OA_TRY(require(name, oa_value_pack("{s:s}", "type", "string"), &properties, &required,
                           err));
    }
    OA_AUTO(oa_value) own =
        oa_value_pack("{s:s, s:v, s:v, s:b}", "type", "object", "properties", properties,
                      "required", required, "additionalProperties", false);
    OA_TRY(oa__made(own, err));
    *out = oa_value_ref(given);
    return oa_value_extend(out, own, err);
}

static oa_status configure(graph_tool *self, const oa_graph_tool_options *options, oa_error **err) {
    const oa__fields *fields = &self->graph->fields;
    if (options->output && oa_value_kind(options->output) != OA_KIND_LIST)
        return oa_fail(err, OA_ERR_INVALID, "the output must be a list of fields");
    self->output = oa_value_ref(options->output);
    if (!self->output && self->graph->is_agent)
        OA_TRY(oa__made(self->output = oa_value_pack("[s]", "answer"), err));
    for (size_t i = 0; i < oa_value_count(self->output); i++)
        OA_TRY(check_field(self->graph, oa_value_at(self->output, i), err));
    OA_TRY(oa__made(self->node = oa__format("tool:%s", options->name), err));
    self->carriers = oa_value_new_map();
    for (size_t i = 0; i < fields->count; i++) {
        const char *name = oa_value_string(oa__fields_name(fields, i));
        OA__AUTO(char) carrier = oa__format("%s/%s", self->node, name);
        oa__map_put(&self->carriers, name, carrier ? oa_value_new_string(carrier) : NULL);
    }
    return oa__made(self->carriers, err);
}

oa_status oa_tool_open_graph_sized(oa_graph *graph, const oa_graph_tool_options *options,
                                   size_t size, oa_tool **out, oa_error **err) {
    *out = NULL;
    oa_graph_tool_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    if (!graph || !known.name)
        return oa_fail(err, OA_ERR_INVALID, "a graph tool needs a name and a graph");
    OA_AUTO(graph_tool) self = OA__NEW(graph_tool);
    OA_TRY(oa__made(self, err));
    self->graph = oa_graph_ref(graph);
    OA_AUTO(oa_value) parameters = NULL;
    OA_TRY(configure(self, &known, err));
    OA_TRY(make_parameters(graph, known.parameters, &parameters, err));
    oa_tool_options tool = {known.name, known.description, parameters, OA_MOVE(self),
                            graph_tool_free};
    OA_TRY(oa_tool_new(refuse_call, &tool, out, err));
    (*out)->graph = graph;
    (*out)->check_bound = check_bound;
    return OA_OK;
}
