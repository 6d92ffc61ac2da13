/* The PostgreSQL driver, which the SQL store calls. It connects again whenever it finds its
 * connection gone.
 *
 * Inside a transaction, a statement whose rows nobody wants is queued in libpq's pipeline, and goes
 * with the next one that needs an answer. So a transaction waits for the server only when it reads,
 * and when it commits. */
#include "store/sql_driver.h"

#if OA_WITH_POSTGRES

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "base/value/value.h"
#include "store/passages/schema.h"

#include <endian.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <string.h>

enum {
    /* The oids of the types, from the server's pg_type.dat. */
    TYPE_BYTEA = 17,
    TYPE_BIGINT = 20,
    TYPE_TEXT = 25,
    TYPE_DOUBLE = 701,

    /* The server ends a transaction that is idle this long, so a frozen process blocks nobody. */
    IDLE_TRANSACTION_MS = 5000,
    /* How much longer than the server's own lock timeout we wait for its answer. */
    ANSWER_GRACE_MS = 5000,
    MAX_RETRY_WAIT_MS = 250,
    /* The server ends a session that holds leases once it has been silent this long. */
    LEASE_MS = 15000,
    /* After an outage, owners get this long to take their leases back before we take any. */
    RECOVERY_MS = 2 * OA__SQL_RENEW_MS
};

typedef struct advisory_lock {
    int64_t key;
    bool held; /* by the present session */
    struct advisory_lock *next;
} advisory_lock;

typedef struct connection {
    PGconn *server; /* NULL while there is none */
    char *url;
    uint64_t timeout_ms;
    const oa_cancel *cancel;
    char writer_id[OA__UUID_SIZE];
    int64_t transaction; /* the number that this writer's open or last transaction has */
    bool in_transaction; /* from begin() until commit() or roll_back() */
    bool has_begun; /* the server has answered in that transaction, and so has its row locked */
    const oa__statement *statements[OA__SQL_MAX_STATEMENTS];
    bool prepared[OA__SQL_MAX_STATEMENTS];

    advisory_lock *locks;
    bool fit_for_locks;       /* the present session has been set up for them */
    bool had_locks;           /* an earlier session was */
    uint64_t recovered_at_ns; /* when RECOVERY_MS is over */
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
    c->fit_for_locks = false;
    for (advisory_lock *lock = c->locks; lock; lock = lock->next)
        lock->held = false;
}

static oa_status lose(connection *c, const char *cause, oa_error **err) {
    oa_status status = fail_with_line(OA_ERR_IO, OA_ON, cause, err);
    hang_up(c);
    return status;
}

/* The connection is broken (class 08), the server is going or coming (57P), or it has become a
 * standby (25006). A new connection may reach the server that took its place. */
static bool is_outage(const char *state) {
    return strncmp(state, "08", 2) == 0 || strncmp(state, "57P", 3) == 0 ||
           strcmp(state, "25006") == 0;
}

/* Only the primary message is used, since the detail may quote what was being stored. */
static oa_status fail(connection *c, const PGresult *result, oa_error **err) {
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *text = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !text)
        return lose(c, PQresultErrorMessage(result), err);
    if (PQstatus(c->server) != CONNECTION_OK || is_outage(state))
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

static bool is_queueing(const connection *c) {
    return PQpipelineStatus(c->server) != PQ_PIPELINE_OFF;
}

/* Gives the first failure among the results of a request and of what was queued before it, or else
 * the last result. */
static oa_status finish_request(connection *c, int sent, PGresult **out, oa_error **err) {
    if (!sent || (is_queueing(c) && !PQpipelineSync(c->server)))
        return lose(c, PQerrorMessage(c->server), err);
    OA_AUTO(PGresult) kept = NULL;
    bool failed = false;
    for (;;) {
        if (!wait_for_result(c, oa__deadline_after(c->timeout_ms + ANSWER_GRACE_MS)))
            return lose(c, "the server does not answer", err);
        OA_AUTO(PGresult) next = PQgetResult(c->server);
        /* In a pipeline, NULL only ends the results of one statement. */
        if (!next && is_queueing(c) && PQstatus(c->server) == CONNECTION_OK)
            continue;
        if (!next || PQresultStatus(next) == PGRES_PIPELINE_SYNC)
            break;
        if (!failed) {
            PQclear(kept);
            kept = OA_MOVE(next);
            failed = PQresultStatus(kept) == PGRES_FATAL_ERROR;
        }
    }
    if (!failed && PQstatus(c->server) != CONNECTION_OK)
        return lose(c, PQerrorMessage(c->server), err);
    bool is_idle = PQexitPipelineMode(c->server);
    oa_status status = failed || !kept ? fail(c, kept, err) : OA_OK;
    if (!is_idle && c->server)
        return lose(c, PQerrorMessage(c->server), err);
    c->has_begun = status == OA_OK || c->has_begun;
    if (out && status == OA_OK)
        *out = OA_MOVE(kept);
    return status;
}

static oa_status finish_queue(connection *c, oa_error **err) {
    return is_queueing(c) ? finish_request(c, true, NULL, err) : OA_OK;
}

static int send_statement(const connection *c, const char *text) {
    return PQsendQueryParams(c->server, text, 0, NULL, NULL, NULL, NULL, 0);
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
    OA_TRY(finish_queue(c, err));
    OA_TRY(finish_request(c, PQsendQuery(c->server, text), &result, err));
    if (number &&
        !oa__text_parse_int(PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0), number))
        *number = 0;
    return OA_OK;
}

static oa_status connect_if_needed(connection *c, oa_error **err) {
    if (c->server)
        return OA_OK;
    /* The rest of the transaction would take effect without its start. */
    if (c->in_transaction)
        return fail_with_line(OA_ERR_IO, OA_ON, "the connection broke", err);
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
        types[i] = i + 1 == statement->blob ? TYPE_BYTEA
                   : kind == OA_KIND_INT    ? TYPE_BIGINT
                   : kind == OA_KIND_FLOAT  ? TYPE_DOUBLE
                                            : TYPE_TEXT;
    }
    OA__AUTO(char) text =
        oa__format("%s%s%s", statement->text, statement->locks ? " FOR UPDATE" : "",
                   statement->numbers ? " RETURNING number" : "");
    OA_TRY(oa__made(text, err));
    return finish_request(c, PQsendPrepare(c->server, name, text, (int)count, types), NULL, err);
}

/* Without `out`, the statement is only queued. */
static oa_status send_prepared(connection *c, const char *name, const oa_value *parameters,
                               size_t blob, PGresult **out, oa_error **err) {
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
    int lengths[OA__SQL_MAX_PARAMETERS] = {0};
    int is_binary[OA__SQL_MAX_PARAMETERS] = {0};
    if (blob) {
        lengths[blob - 1] = (int)oa_value_count(oa_value_at(parameters, blob - 1));
        is_binary[blob - 1] = 1;
    }
    int sent = (out || PQenterPipelineMode(c->server)) &&
               PQsendQueryPrepared(c->server, name, (int)count, texts, lengths, is_binary, 1);
    return sent && !out ? OA_OK : finish_request(c, sent, out, err);
}

/* Results come in binary, where a number is 8 bytes with the most significant first. */
static oa_value *read_cell(const PGresult *result, int row, int column) {
    const char *bytes = PQgetvalue(result, row, column);
    size_t length = (size_t)PQgetlength(result, row, column);
    Oid type = PQftype(result, column);
    if (PQgetisnull(result, row, column))
        return oa_value_new_null();
    if (type == TYPE_BYTEA)
        return oa__value_new_bytes(bytes, length);
    union {
        uint64_t bits;
        int64_t integer;
        double number;
    } cell;
    if ((type != TYPE_BIGINT && type != TYPE_DOUBLE) || length != sizeof cell)
        return oa_value_new_text(bytes, length);
    memcpy(&cell, bytes, sizeof cell);
    cell.bits = be64toh(cell.bits);
    return type == TYPE_BIGINT ? oa_value_new_int(cell.integer) : oa_value_new_float(cell.number);
}

static oa_status run(void *data, const oa__statement *statement, const oa_value *parameters,
                     oa_value **rows, oa_error **err) {
    connection *c = data;
    OA_TRY(connect_if_needed(c, err));
    size_t slot = oa__statement_slot(c->statements, statement);
    char name[] = {'s', (char)('a' + slot / 16), (char)('a' + slot % 16), '\0'};
    if (!c->prepared[slot])
        OA_TRY(prepare(c, statement, name, parameters, err));
    c->prepared[slot] = true;
    OA_AUTO(PGresult) result = NULL;
    bool may_queue = !rows && (is_queueing(c) || PQtransactionStatus(c->server) == PQTRANS_INTRANS);
    OA_TRY(send_prepared(c, name, parameters, statement->blob, may_queue ? NULL : &result, err));
    for (int i = 0; rows && i < PQntuples(result); i++) {
        OA_AUTO(oa_value) row = NULL;
        for (int column = 0; column < PQnfields(result); column++)
            OA_TRY(oa_value_append_take(&row, OA_TEMP(read_cell(result, i, column)), err));
        OA_TRY(oa_value_append_take(rows, &row, err));
    }
    return OA_OK;
}

/* Each transaction puts its number in this writer's row of oa_writers. If the connection breaks
 * during a commit, that row tells whether it took effect, so a claim or an addition is never made
 * twice. */
static oa_status begin(void *data, oa_error **err) {
    static const oa__statement NUMBER = {
        "INSERT INTO oa_writers VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET commits = $2"};
    connection *c = data;
    OA_AUTO(oa_value) row = oa_value_pack("[s, I]", c->writer_id, ++c->transaction);
    OA_TRY(oa__made(row, err));
    OA_TRY(connect_if_needed(c, err));
    if (!PQenterPipelineMode(c->server) || !send_statement(c, "BEGIN"))
        return lose(c, PQerrorMessage(c->server), err);
    OA_TRY(run(c, &NUMBER, row, NULL, err));
    c->in_transaction = true;
    c->has_begun = false;
    return OA_OK;
}

static oa_status read_last_commit(connection *c, int64_t *number, oa_error **err) {
    OA_TRY(connect_if_needed(c, err));
    return execute(c,
                   oa__format("INSERT INTO oa_writers AS w VALUES ('%s', 0) ON CONFLICT (id)"
                              " DO UPDATE SET commits = w.commits RETURNING commits",
                              c->writer_id),
                   number, err);
}

/* Asking takes the row's lock, and so waits until the broken transaction has ended. */
static oa_status learn_outcome(connection *c, const oa_error *cause, oa_error **err) {
    uint64_t deadline_ns = oa__deadline_after(c->timeout_ms);
    int64_t committed = 0;
    while (read_last_commit(c, &committed, NULL) != OA_OK) {
        deadline_ns = oa__sql_hurry(c->cancel, deadline_ns);
        if (oa__monotonic_ns() >= deadline_ns)
            return oa_fail(err, OA_ERR_IO,
                           "the server went away during a commit, which may have taken effect");
        poll(NULL, 0, MAX_RETRY_WAIT_MS);
    }
    return committed == c->transaction ? OA_OK : oa__fail_again(err, cause);
}

static oa_status commit(void *data, oa_error **err) {
    connection *c = data;
    OA_TRY(connect_if_needed(c, err));
    c->in_transaction = false;
    /* Or the whole transaction could still be on its way when learn_outcome() asks. */
    if (!c->has_begun)
        OA_TRY(finish_queue(c, err));
    OA_AUTO(oa_error) failure = NULL;
    if (finish_request(c, send_statement(c, "COMMIT"), NULL, &failure) == OA_OK || c->server)
        return oa__fail_again(err, failure);
    return learn_outcome(c, failure, err);
}

static void roll_back(void *data) {
    connection *c = data;
    c->in_transaction = false;
    if (c->server && finish_queue(c, NULL) != OA_OK)
        oa__log(OA_LOG_DEBUG, "a statement of an abandoned transaction failed");
    if (c->server && PQtransactionStatus(c->server) != PQTRANS_IDLE &&
        finish_request(c, PQsendQuery(c->server, "ROLLBACK"), NULL, NULL) != OA_OK)
        hang_up(c);
}

static oa_status read_format(void *data, int64_t *format, oa_error **err) {
    OA_TRY(connect_if_needed(data, err));
    OA_TRY(execute(data,
                   oa__strdup("SELECT count(*) FROM pg_class WHERE oid = to_regclass('oa_format')"),
                   format, err));
    if (*format == 0)
        return OA_OK;
    return execute(data, oa__strdup("SELECT max(version) FROM oa_format"), format, err);
}

static oa_status run_script(void *data, const char *script, oa_error **err) {
    OA_TRY(connect_if_needed(data, err));
    return execute(data, oa__strdup(script), NULL, err);
}

/* Leases are advisory locks, which the server lets go when their session ends. Several stores may
 * share a database, so each mixes its own number into the keys. */
#define LOCK_KEY "(%" PRId64 " # 'oa_format'::regclass::oid::bigint)"
#define UNLOCK "SELECT pg_advisory_unlock(" LOCK_KEY ")"

static oa_status prepare_for_locks(connection *c, oa_error **err) {
    OA_TRY(connect_if_needed(c, err));
    if (c->fit_for_locks)
        return OA_OK;
    int64_t is_standby = 0;
    /* A timeout that the URL or the server sets is kept. Before version 14 there is no such
     * setting, and only the probes notice a machine that has gone. */
    OA_TRY(execute(c,
                   oa__format("SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 5;"
                              "SET tcp_keepalives_count = 2;"
                              "SELECT set_config(name, '%d', false) FROM pg_settings"
                              " WHERE name = 'idle_session_timeout' AND setting = '0';"
                              "SELECT pg_is_in_recovery()::int",
                              LEASE_MS),
                   &is_standby, err));
    if (is_standby)
        return lose(c, "the server is a read-only standby", err);
    if (c->had_locks)
        c->recovered_at_ns = oa__deadline_after(RECOVERY_MS);
    c->fit_for_locks = c->had_locks = true;
    return OA_OK;
}

static oa_status hold(connection *c, advisory_lock *lock, oa_error **err) {
    int64_t held = 0;
    OA_TRY(execute(c, oa__format("SELECT pg_try_advisory_lock(" LOCK_KEY ")::int", lock->key),
                   &held, err));
    lock->held = held;
    return OA_OK;
}

static oa_status try_lock(void *data, int64_t key, bool *taken, oa_error **err) {
    connection *c = data;
    OA_TRY(prepare_for_locks(c, err));
    if (oa__monotonic_ns() < c->recovered_at_ns)
        return fail_with_line(OA_ERR_IO, OA_ON, "the server has only just come back", err);
    OA__AUTO(advisory_lock) lock = OA__NEW(advisory_lock);
    OA_TRY(oa__made(lock, err));
    *lock = (advisory_lock){.key = key, .next = c->locks};
    OA_TRY(hold(c, lock, err));
    *taken = lock->held;
    if (lock->held)
        c->locks = OA_MOVE(lock);
    return OA_OK;
}

static void unlock(void *data, int64_t key) {
    connection *c = data;
    advisory_lock **link = &c->locks;
    while ((*link)->key != key)
        link = &(*link)->next;
    OA__AUTO(advisory_lock) lock = *link;
    *link = lock->next;
    /* To hang up would cost the other leases too, so this allocates nothing that could fail. */
    char script[sizeof UNLOCK + sizeof "9223372036854775807"];
    (void)snprintf(script, sizeof script, UNLOCK, key);
    if (lock->held && finish_request(c, PQsendQuery(c->server, script), NULL, NULL))
        hang_up(c);
}

static void renew_locks(void *data) {
    connection *c = data;
    if (c->server && run_script(c, "SELECT 1", NULL) != OA_OK)
        oa__log(OA_LOG_DEBUG, "the connection that holds the leases did not answer");
    oa_status status = prepare_for_locks(c, NULL);
    for (advisory_lock *lock = c->locks; status == OA_OK && lock; lock = lock->next)
        if (!lock->held)
            status = hold(c, lock, NULL);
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

/* It connects when it is first used. */
static oa_status open_reader(void *data, void **reader, oa_error **err) {
    const connection *writer = data;
    OA__AUTO(connection) c = OA__NEW(connection);
    OA_TRY(oa__made(c, err));
    *c = (connection){
        .url = oa__strdup(writer->url), .timeout_ms = writer->timeout_ms, .cancel = writer->cancel};
    OA_TRY(oa__made(c->url, err));
    *reader = OA_MOVE(c);
    return OA_OK;
}

// clang-format off
static const oa__sql_driver DRIVER = {
    .schema = OA__SQL_SCHEMA("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
                             "BIGINT PRIMARY KEY", "TEXT COLLATE \"C\"", "BYTEA", "")
        OA__SQL_PASSAGE_SCHEMA("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
                               "BIGINT PRIMARY KEY", "TEXT COLLATE \"C\"", "BYTEA")
        OA__POSTGRES_WORDS_SCHEMA
        "CREATE TABLE IF NOT EXISTS oa_writers (id TEXT PRIMARY KEY, commits BIGINT NOT NULL)",
    /* The lock's number is of our choosing, and the same in every version. */
    .begin_change = "BEGIN; SELECT pg_advisory_xact_lock(8026368231459353189)",
    .words = &oa__postgres_words,
    .max_retry_wait_ms = MAX_RETRY_WAIT_MS,
    .read_format = read_format,
    .open_reader = open_reader,
    .close = disconnect,
    .execute = run_script,
    .begin = begin,
    .run = run,
    .commit = commit,
    .roll_back = roll_back,
    .try_lock = try_lock,
    .unlock = unlock,
    .renew_locks = renew_locks,
};
// clang-format on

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
