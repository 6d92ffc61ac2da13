/* The `edges` of a graph. Conditional ones declare no targets, since some lead nowhere on purpose.
 */
#include "parts.h"

typedef struct condition {
    const char *field, *then, *otherwise, *message;
    const oa_value *equals;
} condition;

static oa_status route_to(oa_route *route, const char *target, oa_error **err) {
    return same(target, "END") ? oa_route_end(route) : oa_route_to(route, target, err);
}

static oa_status compare_field(oa_route *route, oa_error **err) {
    const condition *test = oa_route_data(route);
    bool equal = oa_value_equal(oa_route_get(route, test->field), test->equals);
    return route_to(route, equal ? test->then : test->otherwise, err);
}

static oa_status read_field(oa_route *route, oa_error **err) {
    const condition *test = oa_route_data(route);
    return route_to(route, oa_value_string(oa_route_get(route, test->field)), err);
}

static oa_status raise_error(oa_route *route, oa_error **err) {
    const condition *test = oa_route_data(route);
    return oa_fail(err, OA_ERR_FAILED, "%s", test->message);
}

static void add_condition(oa_builder *builder, const char *from, const fx *spec) {
    static const oa_route_fn functions[] = {compare_field, read_field, raise_error};
    int kind = fx_choice(fx_get(spec, "callable"), "if_field|state_field_read|edge_raises");
    condition *test = scratch(sizeof *test);
    *test = (condition){.field = fx_string(fx_get(spec, kind ? "field" : "if_field")),
                        .equals = fx_value(fx_get(spec, "equals")),
                        .then = fx_string(fx_get(spec, "then")),
                        .otherwise = fx_string(fx_get(spec, "else")),
                        .message = fx_string(fx_get(spec, "message"))};
    oa_builder_add_conditional_edge(builder, from, functions[kind], test);
}

void add_edges(oa_builder *builder, const fx *edges) {
    FX_EACH (edge, edges) {
        const char *from = fx_string(fx_get(edge, "from"));
        if (fx_get(edge, "condition"))
            add_condition(builder, from, fx_get(edge, "condition"));
        else if (fx_is(fx_get(edge, "to"), "END"))
            oa_builder_add_end_edge(builder, from);
        else
            oa_builder_add_edge(builder, from, fx_string(fx_get(edge, "to")));
    }
}
