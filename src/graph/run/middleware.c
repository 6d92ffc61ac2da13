/* Middleware objects, as users make them, and the chains in which the builder keeps them.
 * Middleware never changes once it is made, so graphs share it. */
#include "graph/run/middleware.h"

#include "base/error.h"

oa_middleware *oa_middleware_new(oa_step_fn function, void *data, oa_free_fn free_data) {
    oa_middleware *middleware = OA__NEW_OWNER(oa_middleware, data, free_data);
    if (!middleware)
        return NULL;
    *middleware =
        (oa_middleware){.refs = 1, .function = function, .data = data, .free_data = free_data};
    return middleware;
}

oa_middleware *oa__middleware_new_built_in(oa_step_fn function) {
    oa_middleware *middleware = oa_middleware_new(function, NULL, NULL);
    if (middleware)
        middleware->built_in = true;
    return middleware;
}

void oa_middleware_free(oa_middleware *middleware) {
    if (!middleware || !oa__release(&middleware->refs))
        return;
    if (middleware->free_data)
        middleware->free_data(middleware->data);
    oa_error_free(middleware->mistake);
    oa_value_free(middleware->event_name);
    oa_value_free(middleware->degraded_update);
    oa_value_free(middleware->categories);
    oa__free(middleware);
}

oa_status oa__chain_extend(oa__chain *chain, const oa_middleware *const *items, size_t count,
                           oa_error **err) {
    for (size_t i = 0; i < count; i++) {
        oa_middleware *middleware = (oa_middleware *)items[i];
        OA_TRY(oa__made(middleware, err));
        if (middleware->mistake)
            return oa__fail_again(err, middleware->mistake);
        if (!middleware->function)
            return oa_fail(err, OA_ERR_INVALID, "a middleware's function is NULL");
        OA_TRY(oa__reserve((void *)&chain->items, &chain->capacity, chain->count + 1,
                           sizeof(oa_middleware *), err));
        oa__retain(&middleware->refs);
        chain->items[chain->count++] = middleware;
    }
    return OA_OK;
}

void oa__chain_clear(oa__chain *chain) {
    for (size_t i = 0; i < chain->count; i++)
        oa_middleware_free(chain->items[i]);
    oa__free((void *)chain->items);
}
