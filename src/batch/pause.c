/* Says which errors pause a batch at once, for the runner and for whoever reads its failures. */
#include "batch/pause.h"

#include "provider/failure.h"

#include <openarmature/provider.h>

#include <string.h>

enum {
    HTTP_FORBIDDEN = 403
};

const char *oa__pause_name(oa__pause pause) {
    static const char *const names[OA__PAUSES] = {[OA__PAUSE_CREDENTIALS] = "credentials",
                                                  [OA__PAUSE_QUOTA] = "quota",
                                                  [OA__PAUSE_BUDGET] = "budget",
                                                  [OA__PAUSE_FAILING] = "failing",
                                                  [OA__PAUSE_MAX_FAILURES] = "max_failures",
                                                  [OA__PAUSE_STORE] = "store",
                                                  [OA__PAUSE_RESOURCES] = "resources",
                                                  [OA__PAUSE_VENDOR] = "vendor"};
    return names[pause];
}

/* Servers answer 403 both to a key that lacks a right and to one text that they will not take. */
static bool is_forbidden(const oa_error *error) {
    while (error && !oa__error_is(error, "provider_authentication"))
        error = oa_error_cause(error);
    return oa_value_int(oa_value_get(oa_error_fields(error), "status")) == HTTP_FORBIDDEN;
}

oa__pause oa__pause_for(const oa_error *error) {
    switch (oa_error_stop_reason(error)) {
    case OA_STOP_CREDENTIALS: return is_forbidden(error) ? OA__PAUSE_NONE : OA__PAUSE_CREDENTIALS;
    case OA_STOP_QUOTA: return OA__PAUSE_QUOTA;
    case OA_STOP_BUDGET: return OA__PAUSE_BUDGET;
    default: return OA__PAUSE_NONE;
    }
}

oa__pause oa__pause_for_every_row(const char *category, int64_t rows) {
    if (!strcmp(category, "provider_authentication"))
        return OA__PAUSE_CREDENTIALS;
    if (!strcmp(category, "provider_invalid_model"))
        return OA__PAUSE_FAILING;
    /* One text alone may be too slow or too large for a server that is up. */
    bool is_outage = !strcmp(category, "provider_model_not_loaded") ||
                     !strcmp(category, "provider_unavailable") ||
                     !strcmp(category, "provider_rate_limit");
    return is_outage && rows > 1 ? OA__PAUSE_FAILING : OA__PAUSE_NONE;
}

bool oa__is_store_outage(const oa_error *error) {
    while (oa_error_cause(error))
        error = oa_error_cause(error);
    return oa_error_is_transient(error);
}
