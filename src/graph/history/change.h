/* What a step changed in a state, as history.h shows it. */
#ifndef OA_GRAPH_HISTORY_CHANGE_H
#define OA_GRAPH_HISTORY_CHANGE_H

#include <openarmature/value.h>

/* Sets a step's `writes` and `additions`, each only if it has any. The cost follows what the two
 * states do not share. */
OA_CHECKED oa_status oa__change_describe(oa_value **step, const oa_value *before,
                                         const oa_value *after, oa_error **err);
/* How many items two lists begin with that are equal. */
size_t oa__common_items(const oa_value *left, const oa_value *right);

#endif
