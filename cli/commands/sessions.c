/* `oa sessions`: lists the stored sessions, or shows those with one id and what they hold. main.c
 * calls it. It makes no store where there is none. */
#include "options/inputs.h"
#include "options/stores.h"
#include "terminal/terminal.h"

#include <time.h>

typedef struct listing {
    oa_store *store;
    bool json, whole;
    size_t count;
} listing;

static void print_columns(const char *id, const char *name, const char *saved, const char *tenant) {
    const char *cells[] = {id, name, saved};
    static const size_t widths[] = {36, 14, 20};
    for (size_t i = 0; i < CLI_COUNT(cells); i++) {
        cli_put_padded(cells[i] ? cells[i] : "-", widths[i], stdout);
        fputs("  ", stdout);
    }
    cli_put_safe(tenant, stdout);
    putchar('\n');
}

static oa_status print_row(const listing *all, const oa_value *session, oa_error **err) {
    if (all->count == 1)
        print_columns("SESSION", "PIPELINE", "SAVED", "METADATA");
    char saved[sizeof "2000-01-01T00:00:00Z"] = "";
    time_t seconds = (time_t)oa_value_float(oa_value_get(session, "updated_at"));
    struct tm parts;
    if (!gmtime_r(&seconds, &parts) || !strftime(saved, sizeof saved, "%FT%TZ", &parts))
        saved[0] = '\0';
    OA_AUTO(oa_value) metadata = NULL;
    OA_TRY(oa_value_to_json(oa_value_get(session, "metadata"), 0, &metadata, err));
    print_columns(cli_text_at(session, "session_id"), cli_text_at(session, "name"), saved,
                  oa_value_string(metadata));
    return OA_OK;
}

static oa_status print_value(const char *indent, const oa_value *value, oa_error **err) {
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(oa_value_to_json(value, 0, &json, err));
    fputs(indent, stdout);
    cli_put_safe(oa_value_string(json), stdout);
    putchar('\n');
    return OA_OK;
}

/* A line for each field, or for each item of a list, such as a message. */
static oa_status print_fields(const oa_value *session, oa_error **err) {
    OA_TRY(print_value("  (key) ", oa_value_get(session, "key"), err));
    const oa_value *state = oa_value_get(session, "state");
    for (size_t i = 0; oa_value_key_at(state, i); i++) {
        const oa_value *value = oa_value_at(state, i);
        fputs("  ", stdout);
        cli_put_safe(oa_value_string(oa_value_key_at(state, i)), stdout);
        if (oa_value_kind(value) != OA_KIND_LIST || oa_value_count(value) == 0) {
            OA_TRY(print_value(": ", value, err));
            continue;
        }
        puts(":");
        for (size_t j = 0; j < oa_value_count(value); j++)
            OA_TRY(print_value("    ", oa_value_at(value, j), err));
    }
    return OA_OK;
}

static oa_status print_session(const oa_value *found, void *data, oa_error **err) {
    listing *all = data;
    OA_AUTO(oa_value) session = oa_value_ref(found);
    OA_AUTO(oa_value) record = NULL;
    if (all->whole) {
        OA_TRY(oa_store_load_session(all->store, cli_text_at(found, "stored_as"), &record, err));
        if (!record)
            return OA_OK; /* it was removed meanwhile */
        OA_TRY(oa_value_set(&session, "state", oa_value_get(record, "state"), err));
    }
    all->count++;
    if (all->json)
        return cli_print_json(session, err);
    OA_TRY(print_row(all, session, err));
    return all->whole ? print_fields(session, err) : OA_OK;
}

static oa_status list(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    const char *id = cli_operand(arguments, 0);
    OA_AUTO(oa_value) where = NULL;
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(cli_read_pairs(arguments, "where", &where, err));
    OA_TRY(cli_open_existing_store(arguments, &store, err));
    listing all = {store, .json = cli_value(arguments, "json") != NULL, .whole = id != NULL};
    if (store)
        OA_TRY(oa_store_find_sessions(store, id, where, print_session, &all, err));
    if (all.count == 0 && id)
        return oa_fail(err, OA_ERR_NOT_FOUND, "there is no session \"%.200s\" in the store", id);
    if (all.count == 0)
        cli_say("oa: no sessions found");
    *exit_status = CLI_EXIT_OK;
    return OA_OK;
}

static const cli_option options[] = {
    {"where", "KEY=TEXT", "Only the sessions with this metadata", CLI_REPEATED},
    {"json", NULL, "Print one JSON object a line"},
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_sessions_command = {
    .name = "sessions",
    .operands = "[ID]",
    .summary = "List the stored sessions, or show what one holds",
    .example = "oa sessions ada --where tenant=acme",
    .options = options,
    .run = list,
};
