/** @file
 *  Cancellation. It is cooperative: every wait in the library ends at once when its token is
 *  cancelled, and your own long loops should ask oa_cancel_check().
 *
 *      static oa_cancel *stop;
 *      static void on_sigint(int number) { oa_cancel_request(stop); }
 *      ...
 *      oa_graph_invoke(graph, input, &(oa_invoke_options){.cancel = stop}, &outcome, &err);
 *
 *  Threads: synchronised.
 */
#ifndef OPENARMATURE_CANCEL_H
#define OPENARMATURE_CANCEL_H

#include <openarmature/error.h>

OA_BEGIN_DECLS

typedef struct oa_cancel oa_cancel;

/** @param parent      Cancelling it cancels the new token too. May be NULL; must outlive the token.
 *  @param timeout_ms  When the token times out, from now, or OA_UNLIMITED.
 *  @return NULL if memory ran out. */
OA_API oa_cancel *oa_cancel_new(const oa_cancel *parent, uint64_t timeout_ms);
/** Nothing may be using the token. */
OA_API void oa_cancel_free(oa_cancel *cancel);
OA_DEFINE_AUTO(oa_cancel);

/** Cancels the token for good. Safe in a signal handler. */
OA_API void oa_cancel_request(oa_cancel *cancel);

/** @param cancel NULL is never cancelled.
 *  @return OA_OK, OA_ERR_CANCELLED or OA_ERR_TIMEOUT. */
OA_API OA_CHECKED oa_status oa_cancel_check(const oa_cancel *cancel, oa_error **err);

/** Sleeps, unless the token ends the sleep first. Returns as oa_cancel_check() does. */
OA_API OA_CHECKED oa_status oa_cancel_sleep(const oa_cancel *cancel, uint64_t duration_ms,
                                            oa_error **err);

OA_END_DECLS

#endif
