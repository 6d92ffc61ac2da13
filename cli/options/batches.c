/* Reads the options that `oa batch` and `oa eval` share: columns, the budget and the queue. It
 * assumes that the arguments have been checked against the command's table. */
#include "options/batches.h"

#include "options/stores.h"
#include "terminal/terminal.h"

#include <stdlib.h>
#include <string.h>

oa_switch cli_read_switch(const cli_arguments *arguments, const char *option) {
    return cli_value(arguments, option) ? OA_ON : OA_OFF;
}

oa_status cli_read_budget(const cli_arguments *arguments, oa_batch_options *options,
                          oa_error **err) {
    const char *text = cli_value(arguments, "budget");
    if (!text || !strcmp(text, "none")) {
        options->has_budget = text ? OA_OFF : OA_DEFAULT;
        return OA_OK;
    }
    char *end = NULL;
    options->has_budget = OA_ON;
    options->budget = strtod(text, &end);
    if (*end || text[strspn(text, "0123456789.eE-")] || options->budget < 0 ||
        options->budget > OA_BATCH_MAX_BUDGET)
        return oa_fail(err, OA_ERR_INVALID,
                       "--budget must be `none`, or an amount such as 12.50, with no currency, of "
                       "at most %.0f",
                       OA_BATCH_MAX_BUDGET);
    return OA_OK;
}

oa_status cli_read_list(const cli_arguments *arguments, const char *option, oa_value **list,
                        oa_error **err) {
    for (size_t i = 0; cli_value_at(arguments, option, i); i++)
        OA_TRY(oa_value_append_take(
            list, OA_TEMP(oa_value_new_string(cli_value_at(arguments, option, i))), err));
    return OA_OK;
}

oa_status cli_read_columns(const cli_arguments *arguments, const char *option, oa_value **columns,
                           oa_error **err) {
    for (size_t i = 0; cli_value_at(arguments, option, i); i++) {
        const char *pair = cli_value_at(arguments, option, i);
        const char *equals = strrchr(pair, '=');
        const char *target = equals ? equals + 1 : pair;
        if (equals == pair || !*target || oa_value_get(*columns, target))
            return oa_fail(err, OA_ERR_INVALID,
                           "--%s %.80s: give a column, then \"=\" and a name that no other has",
                           option, pair);
        oa_value *column = oa_value_new_text(pair, equals ? (size_t)(equals - pair) : strlen(pair));
        OA_TRY(oa_value_set_take(columns, target, &column, err));
    }
    return OA_OK;
}

oa_status cli_open_cluster(const cli_arguments *arguments, oa_cluster **out, oa_error **err) {
    uint64_t lease_s = 0;
    OA_TRY(cli_read_count(arguments, "lease", &lease_s, err));
    if (lease_s > OA_CLUSTER_MAX_LEASE_MS / 1000)
        return oa_fail(err, OA_ERR_LIMIT, "--lease can be at most %d",
                       OA_CLUSTER_MAX_LEASE_MS / 1000);
    if (cli_wants_no_store(arguments))
        return oa_fail(err, OA_ERR_INVALID, "--queue needs a store that the workers share");
    if (cli_value(arguments, "cache") || cli_value(arguments, "record") ||
        cli_value(arguments, "replay"))
        return oa_fail(err, OA_ERR_INVALID,
                       "with --queue the workers make the calls, so give --cache, --record or "
                       "--replay to each `oa worker`");
    OA_TRY(oa_cluster_open(cli_value(arguments, "queue"),
                           &(oa_cluster_options){.lease_ms = lease_s * 1000}, out, err));
    if (cli_value(arguments, "concurrency"))
        cli_say("oa: warning: with --queue, it is each worker's own --concurrency that counts");
    return OA_OK;
}
