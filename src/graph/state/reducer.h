/* Reducers, and one field's use of one. */
#ifndef OA_GRAPH_STATE_REDUCER_H
#define OA_GRAPH_STATE_REDUCER_H

#include <openarmature/reducer.h>

typedef struct oa__reduction {
    const oa_reducer *reducer;
    int64_t max_len;
    oa_value *key;
    oa_key_fn key_fn;
    oa_reduce_fn reduce_fn;
    void *data;
    uint64_t index_owner; /* of the index that a keyed reducer leaves on the field's list */
} oa__reduction;

/* A loop that writes a whole list back to `append` doubles it on each turn. This ends that before
 * the machine's memory does. */
#define OA__REDUCER_MAX_ITEMS 10000000

struct oa_reducer {
    const char *name;
    oa_status (*apply)(const oa__reduction *how, oa_value **value, const oa_value *update,
                       oa_error **err);
    oa_kind value_kind;  /* OA_KIND_NULL: any */
    oa_kind update_kind; /* likewise */
    bool grows_on_round_trip;
    /* The reducer that merges two whole values of the field, where that is another one. */
    const oa_reducer *combiner;
};

/* Stands for `reduce_fn`. */
const oa_reducer *oa__reducer_custom(void);

/* Fails with `reducer_configuration_invalid`. */
OA_CHECKED oa_status oa__reduction_check(const oa__reduction *how, oa_error **err);
/* After a failure `*value` is good only for freeing. */
OA_CHECKED oa_status oa__reduction_apply(const oa__reduction *how, oa_value **value,
                                         const oa_value *update, oa_error **err);
/* Like that, where `more` has the shape of the field and not that of a write. */
OA_CHECKED oa_status oa__reduction_combine(const oa__reduction *how, oa_value **value,
                                           const oa_value *more, oa_error **err);

/* The two reducers that compare keys, in reducer_keyed.c. */
oa_status oa__reduce_dedupe_append(const oa__reduction *how, oa_value **value,
                                   const oa_value *update, oa_error **err);
oa_status oa__reduce_merge_by_key(const oa__reduction *how, oa_value **value,
                                  const oa_value *update, oa_error **err);

#endif
