/* Sorts a failed turn into one of the specification's error buckets, by what its caller can do
 * about it (harness §7, harness-chat §10). turn.c calls it, only for a turn that has an error. */
#include "harness/harness.h"

#include "base/memory.h"

#include <string.h>

static const char *const terminating[] = {"session_load_failed",
                                          "session_save_failed",
                                          "session_state_migration_missing",
                                          "session_state_migration_chain_ambiguous",
                                          "session_state_migration_failed",
                                          "suspension_persistence_failed",
                                          "harness_session_id_unresolved"};

/* Nothing was wrong with the request, and the session is as it was. */
static const char *const passing[] = {"checkpoint_save_failed", "session_write_conflict"};

static bool is_among(const char *category, const char *const *names, size_t count) {
    for (size_t i = 0; category && i < count; i++)
        if (strcmp(category, names[i]) == 0)
            return true;
    return false;
}

static bool has_transient_cause(const oa_error *error) {
    for (; error; error = oa_error_cause(error)) {
        oa_status status = oa_error_status(error);
        if (oa_error_is_transient(error) || status == OA_ERR_TIMEOUT || status == OA_ERR_NOMEM ||
            status == OA_ERR_CANCELLED)
            return true;
    }
    return false;
}

static bool ends_session(const oa_turn *failed, const char *category) {
    if (!failed->session_id && failed->path != OA_PATH_NEW_SESSION &&
        failed->path != OA_PATH_EXISTING_SESSION)
        return false;
    /* Before the run begins it is the input that does not fit, and afterwards the state. */
    if (category && strcmp(category, "state_validation_error") == 0)
        return failed->outcome != NULL;
    return is_among(category, terminating, OA__COUNT(terminating));
}

oa_bucket oa__bucket_of(const oa_turn *failed) {
    const char *category = oa_error_derived_category(failed->error);
    if (has_transient_cause(failed->error) || is_among(category, passing, OA__COUNT(passing)))
        return OA_BUCKET_RETRYABLE_TRANSIENT;
    if (ends_session(failed, category))
        return OA_BUCKET_SESSION_TERMINATING;
    return oa_error_status(failed->error) == OA_ERR_IO ? OA_BUCKET_RETRYABLE_TRANSIENT
                                                       : OA_BUCKET_USER_CORRECTABLE;
}

const char *oa_bucket_name(oa_bucket bucket) {
    static const char *const names[] = {[OA_BUCKET_SESSION_TERMINATING] = "session_terminating",
                                        [OA_BUCKET_RETRYABLE_TRANSIENT] = "retryable_transient",
                                        [OA_BUCKET_USER_CORRECTABLE] = "user_correctable"};
    return (size_t)bucket < OA__COUNT(names) ? names[bucket] : NULL;
}
