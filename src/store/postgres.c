/* The PostgreSQL driver. It connects again whenever it finds its connection gone. */
#include "store/sql_driver.h"

#if OA_WITH_POSTGRES

#include "base/cancel.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <string.h>

enum {
    /* The oids of the types, from the server's pg_type.dat. */
    TYPE_BIGINT = 20,
    TYPE_TEXT = 25,
    TYPE_DOUBLE = 701,

    /* The server ends a transaction that is idle this long, so a frozen process blocks nobody. */
    IDLE_TRANSACTION_MS = 5000,
    /* How much longer than the server's own lock timeout we wait for its answer. */
    ANSWER_GRACE_MS = 5000,
    MAX_RETRY_PAUSE_MS = 250
};

typedef struct connection {
    PGconn *server; /* NULL while there is none */
    char *url;
    uint64_t timeout_ms;
    const oa_cancel *cancel;
    char writer_id[OA__UUID_SIZE];
    int64_t transaction; /* the number that this writer's open or last transaction has */
    const oa__statement *statements[OA__SQL_MAX_STATEMENTS];
    bool prepared[OA__SQL_MAX_STATEMENTS];
} connection;

static void PGresult_free(PGresult *result) {
    PQclear(result);
}
OA_DEFINE_AUTO(PGresult);

static oa_status fail_with_line(oa_status status, oa_switch transient, const char *text,
                                oa_error **err) {
    return oa_fail_with(err, status, &(oa_error_options){.transient = transient}, "%.*s",
                        (int)strcspn(text, "\n"), text);
}

static void hang_up(connection *c) {
    PQfinish(OA_MOVE(c->server));
    memset(c->prepared, 0, sizeof c->prepared);
}

static oa_status lose(connection *c, const char *cause, oa_error **err) {
    oa_status status = fail_with_line(OA_ERR_IO, OA_ON, cause, err);
    hang_up(c);
    return status;
}

/* Only the primary message is used, since the detail may quote what was being stored. */
static oa_status fail(connection *c, const PGresult *result, oa_error **err) {
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *text = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !text)
        return lose(c, PQresultErrorMessage(result), err);
    if (PQstatus(c->server) != CONNECTION_OK)
        return lose(c, text, err);
    if (strcmp(state, "55P03") == 0) /* lock_not_available */
        return fail_with_line(OA_ERR_TIMEOUT, OA_ON, "another process keeps it locked", err);
    /* A deadlock (class 40), or a unique_violation from losing the race to insert a row. */
    bool raced = strncmp(state, "40", 2) == 0 || strcmp(state, "23505") == 0;
    return fail_with_line(OA_ERR_IO, raced ? OA_ON : OA_OFF, text, err);
}

static bool wait_for_socket(const connection *c, struct pollfd *socket, uint64_t deadline_ns) {
    return oa__cancel_poll(c->cancel, socket, 1, deadline_ns, NULL) == OA_OK ||
           oa__cancel_poll(NULL, socket, 1, oa__sql_hurry(c->cancel, deadline_ns), NULL) == OA_OK;
}

/* Sends what is pending and reads until a result is ready, or the connection is closed. */
static bool wait_for_result(const connection *c, uint64_t deadline_ns) {
    PGconn *server = c->server;
    for (int unsent = PQflush(server); unsent >= 0 && PQisBusy(server); unsent = PQflush(server)) {
        struct pollfd socket = {PQsocket(server), unsent ? POLLIN | POLLOUT : POLLIN};
        if (!wait_for_socket(c, &socket, deadline_ns))
            return false;
        if (!PQconsumeInput(server))
            break;
    }
    return true;
}

/* Gives the first failure among the results of a request, or else its last result. */
static oa_status finish_request(connection *c, int sent, PGresult **out, oa_error **err) {
    if (!sent)
        return lose(c, PQerrorMessage(c->server), err);
    uint64_t deadline_ns = oa__deadline_after(c->timeout_ms + ANSWER_GRACE_MS);
    OA_AUTO(PGresult) kept = NULL;
    bool failed = false;
    for (;;) {
        if (!wait_for_result(c, deadline_ns))
            return lose(c, "the server does not answer", err);
        OA_AUTO(PGresult) next = PQgetResult(c->server);
        if (!next)
            break;
        if (!failed) {
            PQclear(kept);
            kept = OA_MOVE(next);
            failed = PQresultStatus(kept) == PGRES_FATAL_ERROR;
        }
    }
    if (failed || !kept)
        return fail(c, kept, err);
    if (out)
        *out = OA_MOVE(kept);
    return OA_OK;
}

static void ignore_notice(void *data, const char *text) {
    (void)data;
    (void)text;
}

/* Runs statements, and gives the integer that the last one selects. Takes `script`. */
static oa_status execute(connection *c, char *script, int64_t *number, oa_error **err) {
    OA__AUTO(char) text = script;
    OA_AUTO(PGresult) result = NULL;
    OA_TRY(oa__made(text, err));
    OA_TRY(finish_request(c, PQsendQuery(c->server, text), &result, err));
    if (number &&
        !oa__text_parse_int(PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0), number))
        *number = 0;
    return OA_OK;
}

static oa_status connect_if_needed(connection *c, oa_error **err) {
    if (c->server)
        return OA_OK;
    /* The URL overrides what comes before it, and is overridden by what follows. */
    const char *keys[] = {"connect_timeout", "fallback_application_name", "dbname",
                          "client_encoding", NULL};
    const char *values[] = {"10", "openarmature", c->url, "UTF8", NULL};
    c->server = PQconnectdbParams(keys, values, 1);
    if (PQstatus(c->server) != CONNECTION_OK || PQsetnonblocking(c->server, 1) != 0)
        return lose(c, PQerrorMessage(c->server), err);
    PQsetNoticeProcessor(c->server, ignore_notice, NULL);
    /* Every statement has an index, and one that was planned while a table was small must use it.
     */
    oa_status status = execute(c,
                               oa__format("SET lock_timeout = %" PRIu64 ";"
                                          "SET idle_in_transaction_session_timeout = %d;"
                                          "SET default_transaction_isolation = 'read committed';"
                                          "SET extra_float_digits = 3;"
                                          "SET enable_seqscan = off; SET jit = off",
                                          c->timeout_ms, IDLE_TRANSACTION_MS),
                               NULL, err);
    if (status != OA_OK)
        hang_up(c);
    return status;
}

static oa_status prepare(connection *c, const oa__statement *statement, const char *name,
                         const oa_value *parameters, oa_error **err) {
    Oid types[OA__SQL_MAX_PARAMETERS];
    size_t count = oa_value_count(parameters);
    for (size_t i = 0; i < count; i++) {
        oa_kind kind = oa_value_kind(oa_value_at(parameters, i));
        types[i] = kind == OA_KIND_INT     ? TYPE_BIGINT
                   : kind == OA_KIND_FLOAT ? TYPE_DOUBLE
                                           : TYPE_TEXT;
    }
    OA__AUTO(char) text =
        oa__format("%s%s", statement->text, statement->locks ? " FOR UPDATE" : "");
    OA_TRY(oa__made(text, err));
    return finish_request(c, PQsendPrepare(c->server, name, text, (int)count, types), NULL, err);
}

static oa_status send_prepared(connection *c, const char *name, const oa_value *parameters,
                               PGresult **out, oa_error **err) {
    OA_AUTO(oa_value) numerals = NULL;
    const char *texts[OA__SQL_MAX_PARAMETERS];
    size_t count = oa_value_count(parameters);
    for (size_t i = 0; i < count; i++) {
        const oa_value *value = oa_value_at(parameters, i);
        texts[i] = oa_value_string(value);
        if (texts[i] || oa_value_kind(value) == OA_KIND_NULL)
            continue;
        OA_AUTO(oa_value) numeral = NULL;
        OA_TRY(oa_value_to_json(value, 0, &numeral, err));
        OA_TRY(oa_value_append(&numerals, numeral, err));
        texts[i] = oa_value_string(numeral);
    }
    int sent = PQsendQueryPrepared(c->server, name, (int)count, texts, NULL, NULL, 0);
    return finish_request(c, sent, out, err);
}

static oa_value *read_cell(const PGresult *result, int row, int column) {
    const char *text = PQgetvalue(result, row, column);
    size_t length = (size_t)PQgetlength(result, row, column);
    Oid type = PQftype(result, column);
    int64_t integer = 0;
    double number = 0;
    if (PQgetisnull(result, row, column))
        return oa_value_new_null();
    if (type == TYPE_BIGINT && oa__text_parse_int(text, length, &integer))
        return oa_value_new_int(integer);
    if (type == TYPE_DOUBLE && oa__text_parse_float(text, length, &number))
        return oa_value_new_float(number);
    return oa_value_new_text(text, length);
}

static oa_status run(void *data, const oa__statement *statement, const oa_value *parameters,
                     oa_value **rows, oa_error **err) {
    connection *c = data;
    OA_TRY(connect_if_needed(c, err));
    size_t slot = oa__statement_slot(c->statements, statement);
    char name[] = {'s', (char)('0' + slot), '\0'};
    if (!c->prepared[slot])
        OA_TRY(prepare(c, statement, name, parameters, err));
    c->prepared[slot] = true;
    OA_AUTO(PGresult) result = NULL;
    OA_TRY(send_prepared(c, name, parameters, &result, err));
    for (int i = 0; i < PQntuples(result); i++) {
        OA_AUTO(oa_value) row = NULL;
        for (int column = 0; column < PQnfields(result); column++)
            OA_TRY(oa_value_append_take(&row, OA_TEMP(read_cell(result, i, column)), err));
        OA_TRY(oa_value_append_take(rows, &row, err));
    }
    return OA_OK;
}

/* Each transaction counts itself in this writer's row of oa_writers. If the connection breaks
 * during a commit, that row tells whether it took effect, so a claim or an addition is never made
 * twice. */
static oa_status count_transaction(connection *c, const char *before, int step, int64_t *count,
                                   oa_error **err) {
    OA_TRY(connect_if_needed(c, err));
    return execute(c,
                   oa__format("%sINSERT INTO oa_writers AS w VALUES ('%s', %d) ON CONFLICT (id)"
                              " DO UPDATE SET commits = w.commits + %d RETURNING commits",
                              before, c->writer_id, step, step),
                   count, err);
}

static oa_status begin(void *data, oa_error **err) {
    connection *c = data;
    return count_transaction(c, "BEGIN;", 1, &c->transaction, err);
}

/* Asking takes the row's lock, and so waits until the broken transaction has ended. */
static oa_status learn_outcome(connection *c, oa_error **err) {
    uint64_t deadline_ns = oa__deadline_after(c->timeout_ms);
    int64_t committed = 0;
    while (count_transaction(c, "", 0, &committed, NULL) != OA_OK) {
        deadline_ns = oa__sql_hurry(c->cancel, deadline_ns);
        if (oa__monotonic_ns() >= deadline_ns)
            return oa_fail(err, OA_ERR_IO,
                           "the server went away during a commit, which may have taken effect");
        poll(NULL, 0, MAX_RETRY_PAUSE_MS);
    }
    if (committed == c->transaction)
        return OA_OK;
    return fail_with_line(OA_ERR_IO, OA_ON, "the connection broke before the commit", err);
}

static oa_status commit(void *data, oa_error **err) {
    connection *c = data;
    oa_status status = finish_request(c, PQsendQuery(c->server, "COMMIT"), NULL, err);
    return status == OA_OK || c->server ? status : learn_outcome(c, err);
}

static void roll_back(void *data) {
    connection *c = data;
    if (c->server && PQtransactionStatus(c->server) != PQTRANS_IDLE &&
        finish_request(c, PQsendQuery(c->server, "ROLLBACK"), NULL, NULL) != OA_OK)
        hang_up(c);
}

static oa_status read_format(void *data, int64_t *format, oa_error **err) {
    OA_TRY(connect_if_needed(data, err));
    OA_TRY(execute(data, oa__strdup("SELECT count(to_regclass('oa_format'))"), format, err));
    if (*format == 0)
        return OA_OK;
    return execute(data, oa__strdup("SELECT max(version) FROM oa_format"), format, err);
}

static oa_status set_up(void *data, bool create_tables, oa_error **err) {
    // clang-format off
    /* The lock, under a number of our choosing, makes creators take turns. A later one must then do
     * nothing, because even CREATE INDEX IF NOT EXISTS could deadlock with the first one's saves. */
    static const char SCHEMA[] =
        "DO $$ BEGIN PERFORM pg_advisory_xact_lock(8026368231459353189);"
        "IF NOT EXISTS (SELECT FROM pg_tables"
        " WHERE tablename = 'oa_format' AND schemaname = current_schema()) THEN "
        OA__SQL_SCHEMA("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "BIGINT PRIMARY KEY",
                       "TEXT COLLATE \"C\"")
        "CREATE TABLE oa_writers (id TEXT PRIMARY KEY, commits BIGINT NOT NULL);"
        "END IF; END $$";
    // clang-format on
    return create_tables ? execute(data, oa__strdup(SCHEMA), NULL, err) : OA_OK;
}

static void disconnect(void *data) {
    connection *c = data;
    c->timeout_ms = 0;
    if (c->server && c->transaction &&
        execute(c, oa__format("DELETE FROM oa_writers WHERE id = '%s'", c->writer_id), NULL, NULL))
        oa__log(OA_LOG_DEBUG, "a row of oa_writers was left behind, which does no harm");
    hang_up(c);
    oa__free_secret(c->url);
    oa__free(c);
}

static const oa__sql_driver DRIVER = {read_format, set_up,    begin,      run,
                                      commit,      roll_back, disconnect, MAX_RETRY_PAUSE_MS};

/* libpq's own complaint about a URL quotes it. And where a password has a raw "@" or "/", libpq
 * takes part of it for the host or the database, which its errors name. */
static oa_status check_url(const char *url, oa_error **err) {
    const char *authority = strstr(url, "://") + strlen("://");
    const char *end_of_user = authority + strcspn(authority, "@/");
    PQconninfoOption *parsed = PQconninfoParse(url, NULL);
    bool valid = parsed && !(*end_of_user && strchr(end_of_user + 1, '@'));
    PQconninfoFree(parsed);
    if (valid)
        return OA_OK;
    return oa_fail(
        err, OA_ERR_INVALID,
        "the store's URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        " with libpq's parameters; write \"@\" as %%40, \"/\" as %%2F and \"%%\" as %%25");
}

static oa_status first_connection(connection *c, char **name, oa_error **err) {
    OA_TRY(oa__made(c->url, err));
    oa_status status = connect_if_needed(c, err);
    if (status != OA_OK)
        return oa_error_wrap(err, status, "the PostgreSQL store");
    *name =
        oa__format("postgresql://%s:%s/%s", PQhost(c->server), PQport(c->server), PQdb(c->server));
    return oa__made(*name, err);
}

oa_status oa__postgres_store_open(const char *url, const oa_store_options *options, oa_store **out,
                                  oa_error **err) {
    OA_TRY(check_url(url, err));
    connection *c = OA__NEW(connection);
    OA_TRY(oa__made(c, err));
    c->url = oa__strdup(url);
    c->timeout_ms = options->timeout_ms < INT32_MAX ? options->timeout_ms : INT32_MAX;
    c->cancel = options->cancel;
    oa__uuid_new(c->writer_id);
    OA__AUTO(char) name = NULL;
    oa_status status = first_connection(c, &name, err);
    if (status == OA_OK)
        return oa__sql_store_open(&DRIVER, c, name, options, out, err);
    disconnect(c);
    return status;
}

#else

oa_status oa__postgres_store_open(const char *url, const oa_store_options *options, oa_store **out,
                                  oa_error **err) {
    (void)url;
    (void)options;
    (void)out;
    return oa_fail(err, OA_ERR_UNSUPPORTED, "this build was made without PostgreSQL");
}

#endif
