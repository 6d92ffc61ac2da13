#include "offer.h"

#include <inttypes.h>

#define PARTS "%s/queue/"

typedef struct part_key {
    char text[LEDGER_KEY_SIZE];
} part_key;

static part_key key_of(const batch_ledger *ledger, const char *kind, const oa_value *job) {
    part_key key;
    (void)snprintf(key.text, sizeof key.text, PARTS "%" PRId64 "/%s/%" PRId64, ledger->id,
                   ledger->sitting, kind, oa_value_int(oa_value_get(job, "row")));
    return key;
}

oa_status offer_withdraw(const batch_ledger *ledger, oa_error **err) {
    char prefix[LEDGER_KEY_SIZE];
    (void)snprintf(prefix, sizeof prefix, PARTS, ledger->id);
    OA_TRY(ledger_put(ledger->store, LEDGER_OFFERS, ledger->id, NULL, err));
    return ledger_remove_parts(ledger->store, prefix, NULL, err);
}

bool offer_is_withdrawn(const batch_ledger *ledger) {
    OA_AUTO(oa_value) offer = NULL;
    return oa_store_get(ledger->store, LEDGER_OFFERS, ledger->id, &offer, NULL) == OA_OK &&
           oa_value_int(oa_value_get(offer, "sitting")) != ledger->sitting;
}

oa_status offer_halt(const batch_ledger *ledger, const oa_error *error, oa_error **err) {
    OA_AUTO(oa_value) halt = oa_value_pack("{s:i, s:s}", "reason", (int)oa_error_stop_reason(error),
                                           "message", oa_error_summary(error));
    OA_TRY(cli_made(halt, err));
    part_key key = key_of(ledger, "halt", NULL);
    return ledger_put(ledger->store, LEDGER_PARTS, key.text, halt, err);
}

oa_value *offer_read_halt(const batch_ledger *ledger) {
    oa_value *halt = NULL;
    part_key key = key_of(ledger, "halt", NULL);
    return oa_store_get(ledger->store, LEDGER_PARTS, key.text, &halt, NULL) == OA_OK ? halt : NULL;
}

oa_status offer_deposit(const batch_ledger *ledger, const oa_value *job, oa_value **ticket,
                        oa_error **err) {
    part_key key = key_of(ledger, "job", job);
    OA_TRY(ledger_put(ledger->store, LEDGER_PARTS, key.text, job, err));
    *ticket = oa_value_pack("{s:v, s:v, s:b}", "row", oa_value_get(job, "row"), "run_id",
                            oa_value_get(job, "run_id"), "deposited", true);
    return cli_made(*ticket, err);
}

oa_status offer_redeem(const batch_ledger *ledger, oa_value **job, oa_error **err) {
    if (!oa_value_bool(oa_value_get(*job, "deposited")))
        return OA_OK;
    part_key key = key_of(ledger, "job", *job);
    oa_value_free(OA_MOVE(*job));
    OA_TRY(oa_store_get(ledger->store, LEDGER_PARTS, key.text, job, err));
    return *job ? OA_OK : oa_fail(err, OA_ERR_NOT_FOUND, "the store no longer has the row");
}

oa_status offer_strike(const batch_ledger *ledger, const oa_value *job, int amount,
                       oa_error **err) {
    part_key key = key_of(ledger, "strikes", job);
    return oa_store_add(ledger->store, LEDGER_PARTS, key.text, amount, OFFER_MAX_STRIKES, NULL,
                        err);
}
