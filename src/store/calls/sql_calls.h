/* Calls in the SQL store. A save's line in oa_records is followed by a line for each of its calls,
 * which begins with OA__CALL_MARK. oa_replies leads from a call's key to its row. */
#ifndef OA_STORE_CALLS_SQL_CALLS_H
#define OA_STORE_CALLS_SQL_CALLS_H

#include "graph/calls/call_store.h"
#include "store/sql.h"

#define OA__CALL_MARK '+'

extern const oa__call_backend oa__sql_call_backend;

/* The `save` of that table, in sql_save.c. */
oa_status oa__sql_save_with_calls(void *data, const oa__save *saves, size_t count,
                                  oa_save_reason reason, oa_error **err);

/* Its `list`, in sql_load.c. */
oa_status oa__sql_list_calls(void *data, const char *run_id, oa__stored_call_fn visit,
                             void *visit_data, oa_error **err);

/* Appends the lines of these calls, which may be NULL. */
void oa__sql_write_calls(oa__buffer *lines, const oa_value *calls);

/* These work on the writer. */

/* Indexes the calls that the row `id` holds. */
OA_CHECKED oa_status oa__sql_index_calls(oa__sql_store *store, const oa_value *calls, int64_t id,
                                         oa_error **err);
/* Takes an invocation's calls out of the index, while its rows are still there. */
OA_CHECKED oa_status oa__sql_unindex_calls(oa__sql_store *store, const oa_value *invocation,
                                           oa_error **err);

#endif
