/* What the store knows of a wave, among its batch's parts. A wave is saved before it is submitted,
 * and removed only once the vendor has deleted its copy. */
#ifndef OA_BATCH_WAVES_WAVE_RECORD_H
#define OA_BATCH_WAVES_WAVE_RECORD_H

#include "batch/waves/waves.h"

#define OA__WAVE_TOKEN_SIZE 17

typedef struct oa__wave {
    oa__waves *waves;
    const oa__vendor_route *route; /* NULL if the pipeline no longer has its model */
    char token[OA__WAVE_TOKEN_SIZE];
    /* {model, route, count, estimate, sent_at}, and later `doubted_at`, `id` and `closed` */
    oa_value *entry;
    oa_value *calls; /* from each call's id to its run's, in the order sent; NULL until loaded */
} oa__wave;

#define OA__WAVE(name) __attribute__((cleanup(oa__wave_clear))) oa__wave name
void oa__wave_clear(oa__wave *wave);

/* The route of a wave's entry or of a call's document, or NULL. */
const oa__vendor_route *oa__waves_route(const oa__waves *waves, const oa_value *document);
/* It borrows from the wave, which has a route. */
oa__vendor_batch oa__wave_at_vendor(const oa__wave *wave);

/* Saves a wave that has its route and calls under a new token, and marks those calls as sent. */
OA_CHECKED oa_status oa__wave_begin(oa__wave *wave, double estimate, oa_error **err);
/* Takes the value, and saves the entry with it. */
OA_CHECKED oa_status oa__wave_note(oa__wave *wave, const char *key, oa_value *value,
                                   oa_error **err);
OA_CHECKED oa_status oa__wave_load_calls(oa__wave *wave, oa_error **err);
/* Counts its cost in the same commit. Those of its calls that have no answer can be sent again. */
OA_CHECKED oa_status oa__wave_close(oa__wave *wave, double cost, oa_error **err);
/* Has the vendor delete a closed wave, and forgets it. If the vendor fails, it warns and keeps it.
 */
OA_CHECKED oa_status oa__wave_remove(oa__wave *wave, oa_error **err);

typedef oa_status (*oa__wave_fn)(oa__wave *wave, void *data, oa_error **err);
OA_CHECKED oa_status oa__waves_visit(oa__waves *waves, oa__wave_fn visit, void *data,
                                     oa_error **err);
/* Counts the open waves, and keeps the money for waves back from calls that are made directly. */
OA_CHECKED oa_status oa__waves_tally(oa__waves *waves, oa_error **err);

/* Gives a call's document, or NULL. With `is_sent`, one that is in an open wave sets that instead.
 * Threads: any. */
OA_CHECKED oa_status oa__waves_load_call(const oa__waves *waves, const char *run_id,
                                         const char *call_id, oa_value **out, bool *is_sent,
                                         oa_error **err);

/* The most calls in one of a route's waves, which falls if the vendor has no room for so many. */
OA_CHECKED oa_status oa__wave_size_get(const oa__waves *waves, const oa__vendor_route *route,
                                       size_t *out, oa_error **err);
OA_CHECKED oa_status oa__wave_size_set(const oa__waves *waves, const oa__vendor_route *route,
                                       int64_t size, oa_error **err);

/* Whether an error is a vendor's or its connection's, and not the store's or a cancellation. */
bool oa__is_vendors_failure(const oa_error *error);

#endif
