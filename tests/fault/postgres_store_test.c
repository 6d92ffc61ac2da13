/* The PostgreSQL store when its server restarts, refuses, or goes away in the middle of a commit.
 */
#include "support/stores.h"

#if OA_WITH_POSTGRES

#include "graph/durable/lease.h"
#include "support/postgres_server.h"

#include <arpa/inet.h>
#include <libpq-fe.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    URL_SIZE = 256
};

static PGconn *connect_and_run(const char *url, const char *script) {
    PGconn *server = PQconnectdb(url);
    PGresult *result = PQexec(server, script);
    assert_string_equal(PQresultErrorMessage(result), "");
    assert_non_null(result);
    PQclear(result);
    return server;
}

static void assert_no_password(const char *url) {
    char password[64] = "";
    assert_int_equal(sscanf(url, "postgresql://oa:%63[^@]", password), 1);
    assert_lacks(oa_error_summary(*ERR), password);
    assert_null(oa_error_message(*ERR));
}

static void *save_next(void *store) {
    OA_AUTO(oa_value) record = oa_value_pack("{s:s, s:s, s:i, s:i}", "run_id", "r", "invocation_id",
                                             "r", "epoch", 1, "state", 2);
    return oa_store_save(store, record, OA_SAVE_STEP, NULL) == OA_OK ? OA_MOVE(record) : NULL;
}

static void a_save_waits_for_the_server_to_come_back(void **state) {
    OA_AUTO(oa_store) store =
        open_store(postgres_new_database(), &(oa_store_options){.timeout_ms = OA_UNLIMITED});
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    postgres_stop();
    pthread_t saver;
    assert_int_equal(pthread_create(&saver, NULL, save_next, store), 0);
    postgres_start();
    OA_AUTO(oa_value) saved = NULL;
    pthread_join(saver, (void **)&saved);
    assert_non_null(saved);
    assert_stored(store, saved);
}

static void a_server_that_stays_away_fails_calls_until_it_returns(void **state) {
    const char *url = postgres_new_database();
    OA_AUTO(oa_store) store = open_store(url, &(oa_store_options){.timeout_ms = 1000});
    OA_AUTO(oa_value) record = new_record("r", "r", 1, "{}");
    assert_ok(oa_store_save(store, record, OA_SAVE_CLAIM, ERR));
    postgres_stop();
    oa_store *second = NULL;
    oa_status opened = oa_store_open(url, NULL, &second, NULL);
    oa_status saved = save_record(store, "r", "r", 1, OA_SAVE_STEP, "{'state': 1}");
    postgres_start();
    assert_int_equal(opened, OA_ERR_IO);
    assert_int_equal(saved, OA_ERR_IO);
    assert_contains(oa_error_summary(*ERR), "store \"postgresql://127.0.0.1:");
    assert_no_password(url);
    assert_stored(store, record);
}

/* A server that has become a standby refuses writes on the connections that it has. */
static void a_save_waits_out_a_failover(void **state) {
    const char *url = postgres_new_database();
    OA_AUTO(oa_store) store = open_store(url, &(oa_store_options){.timeout_ms = 300});
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    PGconn *admin = connect_and_run(
        url, "CREATE SEQUENCE tries; CREATE FUNCTION refuse() RETURNS trigger AS $$ BEGIN"
             " IF nextval('tries') > 0 THEN RAISE 'read-only' USING ERRCODE = '25006'; END IF;"
             " RETURN NEW; END $$ LANGUAGE plpgsql;"
             "CREATE TRIGGER t BEFORE INSERT ON oa_records FOR EACH ROW EXECUTE FUNCTION refuse()");
    assert_fails(save_record(store, "r", "r", 1, OA_SAVE_STEP, "{'state': 1}"), OA_ERR_IO, NULL,
                 "read-only");
    assert_true(oa_error_is_transient(*ERR));
    /* It now refuses three more times, and then no more. */
    PQclear(PQexec(admin, "ALTER SEQUENCE tries INCREMENT -1 MINVALUE -99 RESTART 3"));
    PQfinish(admin);
    OA_AUTO(oa_store) patient = open_store(url, NULL);
    assert_ok(save_record(patient, "r", "r", 1, OA_SAVE_STEP, "{'state': 1}"));
}

static void a_lease_outlasts_a_restart_of_the_server(void **state) {
    const char *url = postgres_new_database();
    OA_AUTO(oa_store) store = open_store(url, NULL);
    OA_AUTO(oa_value) id = json("'r'");
    OA__LEASE(lease);
    assert_ok(oa__lease_take(&lease, store, OA__LEASE_RUN, id, 0, NULL, ERR));
    postgres_stop();
    postgres_start();
    PGconn *watcher = connect_and_run(url, "");
    for (int held = 0; !held; poll(NULL, 0, 20)) {
        PGresult *locks = PQexec(watcher, "SELECT FROM pg_locks WHERE locktype = 'advisory'");
        held = PQntuples(locks);
        PQclear(locks);
    }
    PQfinish(watcher);
    OA_AUTO(oa_store) other = open_store(url, NULL);
    bool live = false;
    assert_ok(oa_store_run_is_live(other, "r", &live, ERR));
    assert_true(live);
    oa__lease_end(&lease);
    assert_ok(oa_store_run_is_live(other, "r", &live, ERR));
    assert_false(live);
}

static void no_error_shows_a_password(void **state) {
    static const char *const PASSWORDS[] = {"hunter2", "hunter2%zz", "ab@hunter2", "ab/hunter2"};
    const char *address = strchr(postgres_new_database(), '@');
    for (size_t i = 0; i < sizeof PASSWORDS / sizeof *PASSWORDS; i++) {
        char url[URL_SIZE];
        snprintf(url, sizeof url, "postgresql://oa:%s%s", PASSWORDS[i], address);
        oa_store *store = NULL;
        assert_fails(oa_store_open(url, NULL, &store, ERR), i ? OA_ERR_INVALID : OA_ERR_IO, NULL,
                     i ? "%40" : "password authentication failed");
        assert_lacks(oa_error_summary(*ERR), "hunter2");
    }
}

static void an_absent_or_newer_store_is_refused(void **state) {
    const char *url = postgres_new_database();
    oa_store *store = NULL;
    assert_fails(oa_store_open(url, &(oa_store_options){.create = OA_OFF}, &store, ERR),
                 OA_ERR_NOT_FOUND, NULL, "nothing has been stored");
    PQfinish(connect_and_run(url, "CREATE TABLE oa_format AS SELECT 3::bigint AS version"));
    assert_fails(oa_store_open(url, NULL, &store, ERR), OA_ERR_UNSUPPORTED, NULL, "later version");
    assert_no_password(url);
    PQfinish(connect_and_run(url, "CREATE TABLE oa_runs ()"));
}

static void a_locked_or_read_only_store_can_still_be_read(void **state) {
    const char *url = postgres_new_database();
    OA_AUTO(oa_store) store = open_store(url, &(oa_store_options){.timeout_ms = 1000});
    OA_AUTO(oa_value) record = new_record("r", "r", 1, "{}");
    assert_ok(oa_store_save(store, record, OA_SAVE_CLAIM, ERR));
    PGconn *holder = connect_and_run(url, "BEGIN; SELECT FROM oa_runs FOR UPDATE");
    assert_fails(save_record(store, "r", "r", 1, OA_SAVE_STEP, "{'state': 1}"), OA_ERR_TIMEOUT,
                 NULL, "locked");
    PQfinish(holder);
    char read_only_url[URL_SIZE];
    snprintf(read_only_url, URL_SIZE, "%s?options=-cdefault_transaction_read_only%%3Don", url);
    OA_AUTO(oa_store) read_only = open_store(read_only_url, &(oa_store_options){.timeout_ms = 300});
    assert_fails(save_record(read_only, "r", "r", 1, OA_SAVE_STEP, "{'state': 1}"), OA_ERR_IO, NULL,
                 "read-only");
    assert_stored(read_only, record);
}

/* A relay between the store and the test's server, which can break the connection at a COMMIT. */

typedef enum breakage {
    NO_BREAK,
    LOSE_THE_COMMIT,
    LOSE_THE_ANSWER,
    STALL_THE_COMMIT /* and keep the transaction open, as a frozen process would */
} breakage;

typedef struct relay {
    int listener;
    int stalled;
    struct sockaddr_in server;
    _Atomic breakage next;
    _Atomic int requests; /* how often the store has written to the server */
    pthread_t thread;
    char url[URL_SIZE];
} relay;

/* Passes on what one side has sent. False once the connection is to end. */
static bool forward(relay *self, int from, int to) {
    char bytes[65536];
    ssize_t count = read(from, bytes, sizeof bytes);
    if (count <= 0)
        return false;
    bool commits = memmem(bytes, (size_t)count, "COMMIT", sizeof "COMMIT") != NULL;
    breakage fault = commits ? atomic_exchange(&self->next, NO_BREAK) : NO_BREAK;
    if (fault == STALL_THE_COMMIT)
        self->stalled = dup(to);
    if (fault == NO_BREAK || fault == LOSE_THE_ANSWER)
        send(to, bytes, (size_t)count, MSG_NOSIGNAL);
    return fault == NO_BREAK;
}

static void *serve(void *data) {
    relay *self = data;
    for (int client = 0; (client = accept(self->listener, NULL, NULL)) >= 0;) {
        int server = socket(AF_INET, SOCK_STREAM, 0);
        bool open = connect(server, (struct sockaddr *)&self->server, sizeof self->server) == 0;
        struct pollfd sides[] = {{client, POLLIN}, {server, POLLIN}};
        while (open && poll(sides, 2, -1) > 0) {
            self->requests += sides[0].revents != 0;
            open = sides[0].revents ? forward(self, client, server) : forward(self, server, client);
        }
        close(client);
        close(server);
    }
    return NULL;
}

static void start_relay(relay *self, const char *url) {
    const char *port = strrchr(url, ':') + 1;
    struct sockaddr_in own = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    *self = (relay){socket(AF_INET, SOCK_STREAM, 0), -1, own};
    self->server.sin_port = htons((uint16_t)strtoul(port, NULL, 10));
    assert_int_equal(bind(self->listener, (struct sockaddr *)&own, sizeof own), 0);
    assert_int_equal(listen(self->listener, 4), 0);
    getsockname(self->listener, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    snprintf(self->url, URL_SIZE, "%.*s%d%s", (int)(port - url), url, ntohs(own.sin_port),
             strchr(port, '/'));
    assert_int_equal(pthread_create(&self->thread, NULL, serve, self), 0);
}

static void stop_relay(relay *self) {
    shutdown(self->listener, SHUT_RDWR);
    pthread_join(self->thread, NULL);
    close(self->listener);
    close(self->stalled);
}

static void writes_share_a_round_trip_and_still_fail_together(void **state) {
    static relay between;
    const char *where = postgres_new_database();
    start_relay(&between, where);
    oa_store *store = open_store(between.url, NULL);
    OA_AUTO(oa_value) first = json("{'a': 1, 'b': 1, 'c': 1, 'd': 1}");
    OA_AUTO(oa_value) second = json("{'a': 2, 'refused': 2, 'z': 2}");
    assert_ok(oa_store_put(store, "c", first, NULL, ERR));
    between.requests = 0;
    assert_ok(oa_store_put(store, "c", first, NULL, ERR));
    assert_int_equal(between.requests, 2);
    PQfinish(connect_and_run(where, "ALTER TABLE oa_documents ADD CHECK (key <> 'refused')"));
    assert_fails(oa_store_put(store, "c", second, NULL, ERR), OA_ERR_IO, NULL, "check constraint");
    int64_t total = 0;
    assert_ok(oa_store_add(store, "c", "a", 0, INT64_MAX, &total, ERR));
    assert_int_equal(total, 1);
    oa_store_free(store);
    stop_relay(&between);
}

static void a_broken_commit_takes_effect_exactly_once(void **state) {
    static relay between;
    start_relay(&between, postgres_new_database());
    oa_store *store = open_store(between.url, &(oa_store_options){.timeout_ms = 300000});
    for (breakage fault = LOSE_THE_COMMIT; fault <= STALL_THE_COMMIT; fault++) {
        int64_t total = 0;
        between.next = fault;
        assert_ok(oa_store_add(store, "c", "n", 1, INT64_MAX, &total, ERR));
        assert_int_equal(between.next, NO_BREAK);
        assert_ok(oa_store_add(store, "c", "n", 0, INT64_MAX, &total, ERR));
        assert_int_equal(total, fault);
    }
    between.next = LOSE_THE_ANSWER;
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    oa_store_free(store);
    stop_relay(&between);
}

static void a_cancelled_store_saves_but_does_not_outwait_a_lock(void **state) {
    const char *where = postgres_new_database();
    OA_AUTO(oa_cancel) stop = oa_cancel_new(NULL, OA_UNLIMITED);
    OA_AUTO(oa_store) store =
        open_store(where, &(oa_store_options){.timeout_ms = OA_UNLIMITED, .cancel = stop});
    oa_cancel_request(stop);
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    PGconn *holder = connect_and_run(where, "BEGIN; SELECT FROM oa_runs FOR UPDATE");
    assert_fails(save_record(store, "r", "r", 1, OA_SAVE_END, "{'state': 1}"), OA_ERR_IO, NULL,
                 "does not answer");
    PQfinish(holder);
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_END, "{'state': 1}"));
}

enum {
    ADDERS = 12,
    ADDITIONS = 20
};

static void *add_to_both(void *store) {
    bool succeeded = true;
    for (int i = 0; i < 2 * ADDITIONS; i++)
        succeeded &= oa_store_add(store, "c", i % 2 ? "a" : "b", 1, INT64_MAX, NULL, NULL) == OA_OK;
    return succeeded ? store : NULL;
}

/* The server would end a deadlock after a second, and the store would hide it by trying again. */
static void stores_that_share_counters_never_deadlock(void **state) {
    const char *where = postgres_new_database();
    PQfinish(connect_and_run(where, "ALTER ROLE oa SET deadlock_timeout = '1h'"));
    OA_AUTO(oa_store) first = open_store(where, NULL);
    OA_AUTO(oa_store) second = open_store(where, NULL);
    PQfinish(connect_and_run(where, "ALTER ROLE oa RESET deadlock_timeout"));
    pthread_t adders[ADDERS];
    for (size_t i = 0; i < ADDERS; i++)
        assert_int_equal(pthread_create(&adders[i], NULL, add_to_both, i % 2 ? first : second), 0);
    size_t succeeded = 0;
    for (size_t i = 0; i < ADDERS; i++) {
        void *result = NULL;
        pthread_join(adders[i], &result);
        succeeded += result != NULL;
    }
    assert_int_equal(succeeded, ADDERS);
    int64_t total = 0;
    assert_ok(oa_store_add(first, "c", "a", 0, INT64_MAX, &total, ERR));
    assert_int_equal(total, ADDERS * ADDITIONS);
}

int main(void) {
    return RUN_TESTS(TEST(stores_that_share_counters_never_deadlock),
                     TEST(a_save_waits_for_the_server_to_come_back),
                     TEST(a_server_that_stays_away_fails_calls_until_it_returns),
                     TEST(a_save_waits_out_a_failover),
                     TEST(a_lease_outlasts_a_restart_of_the_server),
                     TEST(no_error_shows_a_password), TEST(an_absent_or_newer_store_is_refused),
                     TEST(a_locked_or_read_only_store_can_still_be_read),
                     TEST(a_cancelled_store_saves_but_does_not_outwait_a_lock),
                     TEST(writes_share_a_round_trip_and_still_fail_together),
                     TEST(a_broken_commit_takes_effect_exactly_once));
}

#else

static void a_url_is_refused_without_postgresql(void **state) {
    oa_store *store = NULL;
    assert_fails(oa_store_open("postgresql://127.0.0.1:1/runs", NULL, &store, ERR),
                 OA_ERR_UNSUPPORTED, NULL, "without PostgreSQL");
}

int main(void) {
    return RUN_TESTS(TEST(a_url_is_refused_without_postgresql));
}

#endif
