/* A session's history: rows of oa_session_records, of which the first is a whole record and each
 * other a delta. A row never changes. The record of a turn is stored as a delta from the row that
 * the turn began with, so a history stays for as long as its session or any invocation uses it. */
#ifndef OA_STORE_SQL_HISTORY_H
#define OA_STORE_SQL_HISTORY_H

#include "store/sql.h"

/* A row of a history, and the record that the rows up to it give. */
typedef struct oa__history_point {
    int64_t history; /* a random number, so that none is used twice; 0 for no point */
    int64_t position;
    int64_t checksum;
    size_t json_bytes; /* in those rows */
    oa_value *record;
} oa__history_point;

#define OA__HISTORY_POINT(name) \
    __attribute__((cleanup(oa__history_point_clear))) oa__history_point name = {0}
void oa__history_point_clear(oa__history_point *point);

/* Completes a point whose history and position are set. `key` is its session's. Rows that are
 * damaged or missing are OA_ERR_INVALID. */
OA_CHECKED oa_status oa__history_read(oa__sql_store *store, oa__sql_query_fn query, const char *key,
                                      oa__history_point *point, oa_error **err);
/* Keeps a point that has been committed, so that later reads need only the rows after it. It takes
 * the place of the one at `replaced`, if that is kept. */
void oa__history_remember(oa__sql_store *store, const oa__history_point *point, int64_t replaced);
void oa__history_forget_all(oa__sql_store *store);

/* Makes the fields in the `state` of `*holder` share what they can with those of `old`'s, if they
 * were read separately. */
OA_CHECKED oa_status oa__history_share(oa_value **holder, const oa_value *old, oa_error **err);

/* These work on the writer. */

/* Notes that an invocation's first row refers to the history, unless that has gone. */
OA_CHECKED oa_status oa__history_use(oa__sql_store *store, int64_t history, int64_t invocation,
                                     bool *exists, oa_error **err);
/* Removes the history unless something uses it. */
OA_CHECKED oa_status oa__history_release(oa__sql_store *store, int64_t history, oa_error **err);
/* For an invocation that is being removed. */
OA_CHECKED oa_status oa__history_leave(oa__sql_store *store, const oa_value *invocation,
                                       oa_error **err);

/* The first row of a turn. */

/* Writes a run's record as two lines: `[history, position, key]`, and a delta from the `state`
 * there. It gives the history, or 0, having written nothing, if the record has none to build on. */
OA_CHECKED oa_status oa__history_write_turn(oa__sql_store *store, const oa_value *record,
                                            oa__buffer *lines, int64_t *history, oa_error **err);
/* Gives what the second of those lines applies to. */
OA_CHECKED oa_status oa__history_read_base(oa__sql_store *store, oa__sql_query_fn query,
                                           const oa_value *first_line, oa_value **out,
                                           oa_error **err);

#endif
