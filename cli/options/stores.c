/* Works out which store --store, OA_STORE or the default names, opens it, and loads a pipeline on
 * it. The commands call it. A store's URL may hold a password, so only cli_store_name() is fit to
 * print. */
#include "options/stores.h"

#include "signals.h"
#include "terminal/terminal.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_LOCATION ".oa/store.db"

const char *cli_named_store(const cli_arguments *arguments) {
    const char *named = cli_value(arguments, "store");
    if (!named)
        named = getenv("OA_STORE");
    return named && *named ? named : NULL;
}

bool cli_wants_no_store(const cli_arguments *arguments) {
    return cli_named_store(arguments) && !strcmp(cli_named_store(arguments), "none");
}

const char *cli_store_file(const cli_arguments *arguments) {
    const char *named = cli_named_store(arguments);
    if (!named)
        return DEFAULT_LOCATION;
    return strstr(named, "://") || cli_wants_no_store(arguments) ? NULL : named;
}

const char *cli_store_name(const cli_arguments *arguments) {
    if (cli_store_file(arguments) || cli_wants_no_store(arguments))
        return cli_store_file(arguments);
    return "the database that --store or OA_STORE names";
}

static oa_status open_store(const cli_arguments *arguments, oa_store_options options,
                            oa_store **out, oa_error **err) {
    const char *named = cli_named_store(arguments);
    OA_TRY(cli_stop_token(&options.cancel, err));
    return oa_store_open(named ? named : DEFAULT_LOCATION, &options, out, err);
}

static oa_status open_existing(const cli_arguments *arguments, oa_switch upgrade, oa_store **out,
                               oa_error **err) {
    *out = NULL;
    if (cli_wants_no_store(arguments))
        return oa_fail(err, OA_ERR_INVALID, "`oa %s` needs a store, and the store is \"none\"",
                       arguments->command->name);
    oa_status status =
        open_store(arguments, (oa_store_options){.create = OA_OFF, .upgrade = upgrade}, out, err);
    return status == OA_ERR_NOT_FOUND && !cli_named_store(arguments) ? OA_OK : status;
}

oa_status cli_open_existing_store(const cli_arguments *arguments, oa_store **out, oa_error **err) {
    return cli_value(arguments, "dry-run") ? cli_open_store_unchanged(arguments, out, err)
                                           : open_existing(arguments, OA_ON, out, err);
}

oa_status cli_open_store_unchanged(const cli_arguments *arguments, oa_store **out, oa_error **err) {
    oa_status status = open_existing(arguments, OA_OFF, out, err);
    if (status != OA_ERR_CONFLICT)
        return status;
    if (err)
        oa_error_free(OA_MOVE(*err));
    return oa_fail(err, OA_ERR_INVALID,
                   "%s was written by release 1.0.0, and this command only reads; `oa runs` "
                   "upgrades it, after which 1.0.0 cannot open it",
                   cli_store_name(arguments));
}

oa_status cli_open_store_to_search(const cli_arguments *arguments, oa_store **out, oa_error **err) {
    oa_status status = cli_open_existing_store(arguments, out, err);
    bool is_missing = status == OA_ERR_NOT_FOUND || (status == OA_OK && !*out);
    return is_missing ? oa_store_open(OA_STORE_MEMORY, NULL, out, err) : status;
}

oa_status cli_open_pipeline_store(const cli_arguments *arguments, oa_pipeline_options options,
                                  oa_store **out, oa_error **err) {
    *out = NULL;
    oa_status status = cli_wants_no_store(arguments)
                           ? OA_OK
                           : open_store(arguments, (oa_store_options){.create = OA_OFF}, out, err);
    if (status != OA_ERR_NOT_FOUND)
        return status;
    /* A file that is refused should leave no store behind. */
    OA_AUTO(oa_pipeline) trial = NULL;
    oa_set_log_handler(NULL, NULL);
    status = oa_pipeline_load(cli_operand(arguments, 0), &options, &trial, err);
    cli_show_warnings();
    return status ? status : open_store(arguments, (oa_store_options){0}, out, err);
}

oa_status cli_load_pipeline(const cli_arguments *arguments, oa_pipeline_options options,
                            oa_pipeline **out, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(cli_open_pipeline_store(arguments, options, &store, err));
    options.store = store;
    return oa_pipeline_load(cli_operand(arguments, 0), &options, out, err);
}

static oa_status keep_id(const oa_value *summary, void *id, oa_error **err) {
    (void)err;
    *(oa_value **)id = oa_value_ref(oa_value_get(summary, "run_id"));
    return OA_OK;
}

oa_status cli_load_run(oa_store *store, const char *id, oa_value **record, oa_error **err) {
    OA_AUTO(oa_value) latest = NULL;
    oa_run_filter newest = {.flags = OA_LIST_NEWEST_FIRST, .limit = 1};
    if (store && !id)
        OA_TRY(oa_store_list(store, &newest, keep_id, &latest, err));
    if (store && (id || latest))
        OA_TRY(oa_store_load_run(store, id ? id : oa_value_string(latest), record, err));
    if (*record)
        return OA_OK;
    const char *hint = store ? "see `oa runs`" : "this folder has no store; see --store";
    return id ? oa_fail(err, OA_ERR_NOT_FOUND, "there is no run \"%.200s\": %s", id, hint)
              : oa_fail(err, OA_ERR_NOT_FOUND, "there is no run yet%s%s", store ? "" : ": ",
                        store ? "" : hint);
}
