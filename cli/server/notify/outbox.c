/* Keeps notices in the store, and works out from a run's record what one that was left there is to
 * tell. The other files here call it. It assumes that a signal or a cancellation goes on in the
 * run's invocation, and that any other resume begins a new one and leaves the old record as it was.
 */
#include "outbox.h"

#include "server/server.h"

#include <math.h>
#include <string.h>
#include <time.h>

#define COLLECTION "oa.notices"

enum {
    PAGE_ENTRIES = 256
};

oa_status serve_outbox_put(oa_store *store, const char *pipeline, const serve_notice *notice,
                           const char *status, oa_error **err) {
    OA_AUTO(oa_value) entry = oa_value_pack("{s:s, s:I, s:s?}", "pipeline", pipeline, "at",
                                            (int64_t)time(NULL), "status", status);
    OA_AUTO(oa_value) entries = NULL;
    OA_TRY(cli_made(entry, err));
    OA_TRY(oa_value_extend(&entry, notice->subject, err));
    OA_TRY(oa_value_set(&entries, notice->id, entry, err));
    return oa_store_put(store, COLLECTION, entries, cli_text_at(entry, "run_id"), err);
}

bool serve_outbox_has(oa_store *store, const serve_notice *notice) {
    OA_AUTO(oa_value) entry = NULL;
    return oa_store_get(store, COLLECTION, notice->id, &entry, NULL) != OA_OK || entry;
}

oa_status serve_outbox_remove(oa_store *store, const struct serve_notice_list *notices,
                              oa_error **err) {
    OA_AUTO(oa_value) entries = NULL;
    for (const serve_notice *at = TAILQ_FIRST(notices); at; at = TAILQ_NEXT(at, link))
        if (at->is_stored)
            OA_TRY(oa_value_set(&entries, at->id, oa_value_new_null(), err));
    return entries ? oa_store_put(store, COLLECTION, entries, NULL, err) : OA_OK;
}

oa_status serve_outbox_scan(oa_store *store, const char *after, oa_value **out, oa_error **err) {
    return oa_store_scan(store, COLLECTION, NULL, after, PAGE_ENTRIES, out, err);
}

/* How many claims the record has seen since the one that the entry is about. */
static int64_t claims_since(const oa_value *entry, const oa_value *record) {
    return cli_int_at(record, "epoch") - cli_int_at(entry, "epoch");
}

/* NULL if the record shows no ending for the entry. */
static const char *status_in(const oa_value *entry, const oa_value *record) {
    int64_t later = claims_since(entry, record);
    if (oa_value_get(entry, "is_cancellation"))
        return later >= 0 && serve_has_status(record, "cancelled") ? "failed" : NULL;
    /* Only a run that waits can be signalled, but one that was running can be cancelled too. */
    if (later > 0)
        return later == 1 && serve_has_status(record, "cancelled") ? NULL : "suspended";
    if (later < 0 || serve_has_status(record, "running"))
        return NULL;
    return serve_has_status(record, "cancelled") ? "failed" : cli_text_at(record, "status");
}

typedef struct finding {
    oa_value *own, *latest; /* the records of the entry's invocation, and of its run */
    const char *status;
    double at;
    bool is_settled;
} finding;

static void finding_clear(finding *self) {
    oa_value_free(self->own);
    oa_value_free(self->latest);
}

/* The latest record comes first: if it has a later epoch, the other can no longer change. */
static oa_status examine_run(oa_store *store, const oa_value *entry, finding *self,
                             oa_error **err) {
    const char *run_id = cli_text_at(entry, "run_id");
    bool is_live = false;
    OA_TRY(oa_store_run_is_live(store, run_id, &is_live, err));
    if (is_live)
        return OA_OK;
    OA_TRY(oa_store_load_run(store, run_id, &self->latest, err));
    OA_TRY(oa_store_load(store, cli_text_at(entry, "invocation_id"), &self->own, err));
    self->status = status_in(entry, self->own);
    if (!self->status && oa_value_get(entry, "is_cancellation"))
        self->status = status_in(entry, self->latest);
    self->at = fmax(self->at, oa_value_float(oa_value_get(self->own, "last_saved_at")));
    self->is_settled = self->status || claims_since(entry, self->latest) > 0 ||
                       (double)time(NULL) - self->at > SERVE_NOTICE_LIFE_S;
    return OA_OK;
}

oa_status serve_outbox_read(oa_store *store, const char *pipeline, const char *id,
                            const oa_value *entry, double quiet_s, serve_notice **out,
                            oa_error **err) {
    const char *owner = cli_text_at(entry, "pipeline");
    __attribute__((cleanup(finding_clear)))
    finding found = {.status = cli_text_at(entry, "status"),
                     .at = (double)cli_int_at(entry, "at"),
                     .is_settled = oa_value_get(entry, "status") != NULL};
    *out = NULL;
    if (!owner || strcmp(owner, pipeline) != 0)
        return OA_OK;
    if (!found.is_settled)
        OA_TRY(examine_run(store, entry, &found, err));
    if (!found.is_settled || (quiet_s > 0 && (double)time(NULL) - found.at < quiet_s))
        return OA_OK;
    OA_AUTO(serve_notice) notice = serve_notice_new(id, entry);
    OA_TRY(cli_made(notice, err));
    notice->is_stored = true;
    if (found.status)
        OA_TRY(serve_notice_write(notice, pipeline, found.status, (time_t)found.at, err));
    *out = OA_MOVE(notice);
    return OA_OK;
}
