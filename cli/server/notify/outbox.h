/* The notices that have yet to be delivered, as documents of their runs. One is written before the
 * save that it tells of, and the run's record then says what it is to tell. So no crash can leave a
 * run ended and its notice unwritten, and whatever removes a run removes its notices.
 *
 * Threads: any that may block. */
#ifndef CLI_SERVER_OUTBOX_H
#define CLI_SERVER_OUTBOX_H

#include "notice.h"

/* @param status What it tells, or NULL while that is not known. */
OA_CHECKED oa_status serve_outbox_put(oa_store *store, const char *pipeline,
                                      const serve_notice *notice, const char *status,
                                      oa_error **err);
/* False only if it is known to be gone: another server has delivered it, or its run was removed. */
bool serve_outbox_has(oa_store *store, const serve_notice *notice);
OA_CHECKED oa_status serve_outbox_remove(oa_store *store, const struct serve_notice_list *notices,
                                         oa_error **err);
/* Gives a map from ids to entries, for serve_outbox_read(). It is empty after the last page. */
OA_CHECKED oa_status serve_outbox_scan(oa_store *store, const char *after, oa_value **out,
                                       oa_error **err);

/* Makes the notice of an entry that another process wrote, or that this one has let go.
 * @param quiet_s  How long the entry and its run must have gone unchanged.
 * @param[out] out NULL if it is another pipeline's, or it is too early to say. It has no body if
 *                 there will never be anything to tell. */
OA_CHECKED oa_status serve_outbox_read(oa_store *store, const char *pipeline, const char *id,
                                       const oa_value *entry, double quiet_s, serve_notice **out,
                                       oa_error **err);

#endif
