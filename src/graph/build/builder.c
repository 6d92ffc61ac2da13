/* The builder's calls, apart from those that add composite nodes. Each hands its work to a function
 * that can return early, and that function leaves any failure in `builder->error`. */
#include "graph/build/builder.h"
#include "base/value/item_index.h"

#include <openarmature/store.h>

#include "base/error.h"
#include "base/options.h"
#include "graph/build/agent_mark.h"

#include <string.h>

oa_builder *oa_builder_new(const char *name) {
    OA_AUTO(oa_builder) builder = OA__NEW(oa_builder);
    if (!builder || !(builder->graph = oa__graph_new(name)))
        return NULL;
    return OA_MOVE(builder);
}

void oa_builder_free(oa_builder *builder) {
    if (!builder)
        return;
    for (size_t i = 0; i < builder->wire_count; i++) {
        oa__wire *wire = &builder->wires[i];
        oa__free(wire->from);
        oa__free(wire->to);
        oa__free(wire->label);
        oa__chain_clear(&wire->middleware);
    }
    oa__free(builder->wires);
    oa__chain_clear(&builder->middleware);
    oa__free(builder->entry);
    oa_error_free(builder->error);
    oa_graph_free(builder->graph);
    oa__free(builder);
}

oa_status oa__builder_blame(oa_status status, const char *subject, const char *name,
                            oa_error **err) {
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status;
    OA_AUTO(oa_value) facts = oa_value_ref(oa_error_fields(*err));
    OA_TRY(oa_value_set_take(&facts, subject, OA_TEMP(oa_value_new_string(name)), err));
    oa_error_options options = {.category = oa_error_category(*err), .fields = facts};
    OA_AUTO(oa_error) fault = OA_MOVE(*err);
    return oa_fail_with(err, status, &options, "%s \"%s\": %s", subject, name ? name : "",
                        oa_error_summary(fault));
}

void oa_builder_keep(oa_builder *builder, void *data, oa_free_fn free_data) {
    if (!free_data)
        return;
    oa_graph *graph = oa__builder_is_open(builder) ? builder->graph : NULL;
    if (!graph ||
        OA__RESERVE(graph->kept, graph->kept_capacity, graph->kept_count + 1, &builder->error))
        free_data(data);
    else
        graph->kept[graph->kept_count++] = (oa__kept){data, free_data};
}

static oa_status read_reduction(const oa_field_options *options, oa__reduction *how,
                                oa_error **err) {
    const oa_reducer *plain =
        options->reduce_fn ? oa__reducer_custom() : oa_reducer_last_write_wins();
    *how = (oa__reduction){.reducer = options->reducer ? options->reducer : plain,
                           .max_len = options->max_len,
                           .key_fn = options->key_fn,
                           .reduce_fn = options->reduce_fn,
                           .data = options->data,
                           .index_owner = oa__item_index_new_owner()};
    if (options->reducer && options->reduce_fn)
        return oa__fail_as(err, "conflicting_reducers", NULL,
                           "it has both a reducer and a reducer function");
    if (options->key)
        OA_TRY(oa__made(how->key = oa_value_new_string(options->key), err));
    return oa__reduction_check(how, err);
}

static oa_status read_default(const oa_field_options *options, oa__state_field *field,
                              oa_value **out, oa_error **err) {
    if (options->default_value && options->default_json)
        return oa_fail(err, OA_ERR_INVALID, "it has two defaults");
    field->required = !options->default_value && !options->default_json;
    if (options->default_json)
        OA_TRY(oa_value_parse_json(options->default_json, OA_TERMINATED, out, err));
    else
        *out = field->required ? oa_value_new_null() : oa_value_ref(options->default_value);
    if (field->required)
        return OA_OK;
    if (oa_value_kind(*out) == OA_KIND_NULL)
        oa__type_allow_null(field->type);
    return oa__type_check(field->type, *out, NULL, err);
}

static oa_status refuse_repeated_field(const oa__state_field *first, const oa__state_field *second,
                                       oa_error **err) {
    if (first->reduction.reducer == second->reduction.reducer)
        return oa_fail(err, OA_ERR_INVALID, "it is declared twice");
    return oa__fail_as(err, "conflicting_reducers", NULL, "it is declared with both %s and %s",
                       first->reduction.reducer->name, second->reduction.reducer->name);
}

static oa_status add_field(oa__fields *fields, const char *name, const char *type,
                           const oa_field_options *given, size_t size, oa_error **err) {
    oa_field_options options;
    OA_TRY(OA__READ_OPTIONS(options, given, size, err));
    if (!name || !type)
        return oa_fail(err, OA_ERR_INVALID, "a field needs a name and a type");
    __attribute__((cleanup(oa__field_clear))) oa__state_field field = {0};
    OA_TRY(read_reduction(&options, &field.reduction, err));
    size_t earlier = oa__value_index_of(fields->defaults, name, strlen(name));
    if (earlier != OA__NOT_FOUND)
        return refuse_repeated_field(&fields->items[earlier], &field, err);
    OA_TRY(oa__made(field.spelling = oa_value_new_string(type), err));
    OA_TRY(oa__type_parse(type, &field.type, err));

    OA_AUTO(oa_value) initial = NULL;
    oa_status status = read_default(&options, &field, &initial, err);
    if (status)
        return oa_error_wrap(err, status, "its default");
    OA_TRY(OA__RESERVE(fields->items, fields->capacity, fields->count + 1, err));
    OA_TRY(oa_value_set(&fields->defaults, name, initial, err));
    fields->items[fields->count++] = field;
    field = (oa__state_field){0};
    return OA_OK;
}

void oa_builder_add_field_sized(oa_builder *builder, const char *name, const char *type,
                                const oa_field_options *options, size_t size) {
    if (!oa__builder_is_open(builder))
        return;
    oa_status status =
        add_field(&builder->graph->fields, name, type, options, size, &builder->error);
    oa__builder_blame(status, "field", name, &builder->error);
}

oa_status oa__builder_new_node(oa_builder *builder, const char *name, oa_scope_kind kind,
                               oa_error **err) {
    oa_graph *graph = builder->graph;
    if (!name || !*name)
        return oa_fail(err, OA_ERR_INVALID, "a node needs a name");
    if (oa__graph_node(graph, name))
        return oa_fail(err, OA_ERR_INVALID, "it is added twice");
    OA_AUTO(oa_value) key = oa_value_new_string(name);
    OA_TRY(oa__made(key, err));
    OA_TRY(OA__RESERVE(graph->nodes, graph->node_capacity, graph->node_count + 1, err));
    OA_TRY(oa_value_put(&graph->node_names, key, key, err));
    graph->nodes[graph->node_count++] = (oa__node){.name = OA_MOVE(key), .kind = kind};
    return OA_OK;
}

static oa_status add_node(oa_builder *builder, const char *name, oa_step_fn function, void *data,
                          oa_error **err) {
    if (!function)
        return oa_fail(err, OA_ERR_INVALID, "its function is NULL");
    OA_TRY(oa__builder_new_node(builder, name, OA_SCOPE_NODE, err));
    oa__node *node = oa__graph_node(builder->graph, name);
    node->function = function;
    node->data = data;
    return OA_OK;
}

void oa_builder_add_node(oa_builder *builder, const char *name, oa_step_fn function, void *data) {
    if (oa__builder_is_open(builder))
        oa__builder_blame(add_node(builder, name, function, data, &builder->error), "node", name,
                          &builder->error);
}

static oa_status copy_name(char **copy, const char *name, oa_error **err) {
    oa__free(OA_MOVE(*copy));
    return name ? oa__made(*copy = oa__strdup(name), err) : OA_OK;
}

void oa_builder_set_entry(oa_builder *builder, const char *name) {
    if (oa__builder_is_open(builder))
        copy_name(&builder->entry, name, &builder->error);
}

static oa_status add_wire(oa_builder *builder, oa__wire wire, const char *from, const char *to,
                          const char *label) {
    if (!oa__builder_is_open(builder))
        return OA_ERR_INVALID;
    oa_error **err = &builder->error;
    if (!from)
        return oa_fail(err, OA_ERR_INVALID, "an edge needs a node to leave from");
    OA_TRY(OA__RESERVE(builder->wires, builder->wire_capacity, builder->wire_count + 1, err));
    oa__wire *added = &builder->wires[builder->wire_count++];
    *added = wire;
    OA_TRY(copy_name(&added->from, from, err));
    OA_TRY(copy_name(&added->to, to, err));
    return copy_name(&added->label, label, err);
}

static oa_status require(oa_builder *builder, bool given, const char *from, const char *what) {
    if (given || !oa__builder_is_open(builder))
        return OA_OK;
    return oa__builder_blame(oa_fail(&builder->error, OA_ERR_INVALID, "its edge needs %s", what),
                             "node", from, &builder->error);
}

void oa_builder_add_edge(oa_builder *builder, const char *from, const char *to) {
    require(builder, to != NULL, from, "a node to go to, or else oa_builder_add_end_edge()");
    add_wire(builder, (oa__wire){.kind = OA__WIRE_EDGE}, from, to, NULL);
}

void oa_builder_add_end_edge(oa_builder *builder, const char *from) {
    add_wire(builder, (oa__wire){.kind = OA__WIRE_EDGE}, from, NULL, NULL);
}

void oa_builder_add_conditional_edge(oa_builder *builder, const char *from, oa_route_fn function,
                                     void *data) {
    require(builder, function != NULL, from, "a function");
    oa__wire wire = {.kind = OA__WIRE_EDGE, .route = function, .data = data};
    add_wire(builder, wire, from, NULL, NULL);
}

void oa_builder_add_route_target(oa_builder *builder, const char *from, const char *to,
                                 const char *label) {
    add_wire(builder, (oa__wire){.kind = OA__WIRE_ROUTE_TARGET}, from, to, label);
}

static oa_status add_middleware(oa_builder *builder, const char *node,
                                const oa_middleware *middleware, oa_error **err) {
    if (!node)
        return oa__chain_extend(&builder->middleware, &middleware, 1, err);
    OA_TRY(add_wire(builder, (oa__wire){.kind = OA__WIRE_MIDDLEWARE}, node, NULL, NULL));
    oa__chain *chain = &builder->wires[builder->wire_count - 1].middleware;
    return oa__builder_blame(oa__chain_extend(chain, &middleware, 1, err), "node", node, err);
}

void oa_builder_add_middleware(oa_builder *builder, const char *node,
                               const oa_middleware *middleware) {
    if (oa__builder_is_open(builder))
        add_middleware(builder, node, middleware, &builder->error);
}

static void set_store(oa_store **slot, oa_store *store) {
    oa_store *earlier = *slot;
    *slot = store ? oa_store_ref(store) : NULL;
    oa_store_free(earlier);
}

void oa_builder_set_checkpointer(oa_builder *builder, oa_store *store) {
    if (oa__builder_is_open(builder))
        set_store(&builder->graph->checkpointer, store);
}

void oa_builder_set_resume_mode(oa_builder *builder, oa_resume_mode mode) {
    if (oa__builder_is_open(builder))
        builder->graph->keeps_tree = mode == OA_RESUME_TREE;
}

void oa_builder_set_call_options_sized(oa_builder *builder, const oa_call_options *options,
                                       size_t size) {
    oa_call_options known;
    if (!oa__builder_is_open(builder) || OA__READ_OPTIONS(known, options, size, &builder->error))
        return;
    oa_recording_ref(known.recording);
    oa_recording_free(builder->graph->calls.recording);
    builder->graph->calls = known;
}

static oa_status set_version(oa_value **slot, const char *version, oa_error **err) {
    OA_AUTO(oa_value) value = oa_value_new_string(version ? version : "");
    OA_TRY(oa__made(value, err));
    oa__value_assign(slot, value);
    return OA_OK;
}

static oa_status set_session_store(oa__session_setup *session, oa_store *store,
                                   const oa_session_options *given, size_t size, oa_error **err) {
    oa_session_options options;
    OA_TRY(OA__READ_OPTIONS(options, given, size, err));
    if (options.fields && oa_value_kind(options.fields) != OA_KIND_LIST)
        return oa_fail(err, OA_ERR_INVALID, "a session's fields must be a list of names");
    set_store(&session->store, store);
    oa__value_assign(&session->fields, options.fields);
    session->auto_save = oa__switch_is_on(options.auto_save, true);
    oa_value_free(OA_MOVE(session->name));
    if (options.name)
        OA_TRY(oa__made(session->name = oa_value_new_string(options.name), err));
    if (!options.schema_version)
        return OA_OK;
    return set_version(&session->schema_version, options.schema_version, err);
}

static oa_status set_isolate_by(oa_graph *graph, const oa_value *keys, oa_error **err) {
    bool valid = oa_value_kind(keys) == OA_KIND_LIST;
    for (size_t i = 0; valid && i < oa_value_count(keys); i++)
        valid = oa_value_string(oa_value_at(keys, i)) != NULL;
    if (!valid)
        return oa_fail(err, OA_ERR_INVALID, "isolate_by must be a list of metadata keys");
    oa__value_assign(&graph->isolate_by, keys);
    return OA_OK;
}

void oa_builder_set_isolate_by(oa_builder *builder, const oa_value *keys) {
    if (oa__builder_is_open(builder))
        set_isolate_by(builder->graph, keys, &builder->error);
}

void oa_builder_set_session_store_sized(oa_builder *builder, oa_store *store,
                                        const oa_session_options *options, size_t size) {
    if (oa__builder_is_open(builder))
        set_session_store(&builder->graph->session, store, options, size, &builder->error);
}

void oa_builder_set_schema_version(oa_builder *builder, const char *version) {
    if (oa__builder_is_open(builder))
        set_version(&builder->graph->schema_version, version, &builder->error);
}

void oa_builder_add_migration(oa_builder *builder, const char *from, const char *to,
                              oa_migration_fn function, void *data) {
    if (oa__builder_is_open(builder))
        oa__migrations_add(&builder->graph->migrations, from, to, function, data, &builder->error);
}

void oa_builder_add_session_migration(oa_builder *builder, const char *from, const char *to,
                                      oa_migration_fn function, void *data) {
    if (oa__builder_is_open(builder))
        oa__migrations_add(&builder->graph->session.migrations, from, to, function, data,
                           &builder->error);
}

void oa__builder_mark_agent(oa_builder *builder) {
    if (oa__builder_is_open(builder))
        builder->graph->is_agent = true;
}

void oa__builder_mark_part_of_agent(oa_builder *builder) {
    oa__builder_mark_agent(builder);
    if (oa__builder_is_open(builder))
        builder->graph->is_part_of_agent = true;
}
