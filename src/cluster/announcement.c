/* Reads and writes the documents through which a batch and its workers agree: whether the batch
 * wants workers, why it halted, and its large rows. The keys are part of the
 * stored format (docs/clusters.md). */
#include "cluster/announcement.h"

#include "base/memory.h"

#include <inttypes.h>

#define PARTS "%s/queue/"

typedef struct part_key {
    char text[OA__BATCH_KEY_SIZE];
} part_key;

static part_key key_of(const oa__batch_record *saved, const char *kind, const oa_value *job) {
    part_key key;
    (void)snprintf(key.text, sizeof key.text, PARTS "%" PRId64 "/%s/%" PRId64, saved->id,
                   saved->execution, kind, oa_value_int(oa_value_get(job, "row")));
    return key;
}

oa_status oa__announcement_withdraw(const oa__batch_record *saved, oa_error **err) {
    char prefix[OA__BATCH_KEY_SIZE];
    (void)snprintf(prefix, sizeof prefix, PARTS, saved->id);
    OA_TRY(oa__document_put(saved->store, OA__BATCH_ANNOUNCEMENTS, saved->id, NULL, err));
    return oa__batch_remove_parts(saved->store, prefix, NULL, err);
}

bool oa__announcement_is_withdrawn(const oa__batch_record *saved) {
    OA_AUTO(oa_value) announcement = NULL;
    return oa_store_get(saved->store, OA__BATCH_ANNOUNCEMENTS, saved->id, &announcement, NULL) ==
               OA_OK &&
           oa_value_int(oa_value_get(announcement, OA__EXECUTION_KEY)) != saved->execution;
}

oa_status oa__halt_write(const oa__batch_record *saved, oa__pause pause, const oa_error *error,
                         oa_error **err) {
    OA_AUTO(oa_value) halt = oa_value_pack("{s:i, s:s}", "pause", (int)pause, "message",
                                           error ? oa_error_summary(error) : "");
    OA_TRY(oa__made(halt, err));
    part_key key = key_of(saved, "halt", NULL);
    return oa__document_put(saved->store, OA__BATCH_PARTS, key.text, halt, err);
}

oa_status oa__halt_read(const oa__batch_record *saved, oa_value **out, oa_error **err) {
    part_key key = key_of(saved, "halt", NULL);
    return oa_store_get(saved->store, OA__BATCH_PARTS, key.text, out, err);
}

oa_status oa__large_job_save(const oa__batch_record *saved, const oa_value *job,
                             oa_value **reference, oa_error **err) {
    part_key key = key_of(saved, "job", job);
    OA_TRY(oa__document_put(saved->store, OA__BATCH_PARTS, key.text, job, err));
    *reference = oa_value_pack("{s:v, s:v, s:b}", "row", oa_value_get(job, "row"), "run_id",
                               oa_value_get(job, "run_id"), "deposited", true);
    return oa__made(*reference, err);
}

oa_status oa__large_job_load(const oa__batch_record *saved, oa_value **job, oa_error **err) {
    if (!oa_value_bool(oa_value_get(*job, "deposited")))
        return OA_OK;
    part_key key = key_of(saved, "job", *job);
    oa_value_free(OA_MOVE(*job));
    OA_TRY(oa_store_get(saved->store, OA__BATCH_PARTS, key.text, job, err));
    return *job ? OA_OK : oa_fail(err, OA_ERR_NOT_FOUND, "the store no longer has the row");
}
