/* Upgrading the SQLite store that 1.0.0 wrote, when the process dies, the disk fills or memory runs
 * out at each point. tests/cli/test_stored.py finishes its runs, and does the same on PostgreSQL.
 */
#include "support/stores.h"

#include "base/buffer.h"

#include <errno.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t writes_left = SIZE_MAX;
static bool dies;

static ssize_t metered_write(int fd, const void *bytes, size_t count, off_t offset) {
    if (writes_left == 0 && dies && pwrite(fd, bytes, count / 2, offset) >= 0)
        (void)raise(SIGKILL);
    if (writes_left == 0) {
        errno = ENOSPC;
        return -1;
    }
    writes_left--;
    return pwrite(fd, bytes, count, offset);
}

static int add_row(void *text, int count, char **cells, char **names) {
    for (int i = 0; i < count; i++)
        oa__buffer_format(text, "%s|", cells[i] ? cells[i] : "");
    return 0;
}

static oa_value *ask(const char *path, const char *script) {
    OA__BUFFER(text);
    sqlite3 *db = NULL;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, script, add_row, &text, NULL), SQLITE_OK);
    sqlite3_close(db);
    return oa_value_new_string(oa__buffer_text(&text));
}

/* Makes the store afresh, with `change` applied to it. */
static const char *old_store(const char *change) {
    const char *path = new_store_location();
    OA__BUFFER(script);
    oa__buffer_append_string(&script, "PRAGMA synchronous = OFF;");
    assert_ok(oa__buffer_read_file(&script, OA_SOURCE_DIR "/tests/cli/stores/1.0.0/store.sql",
                                   1 << 20, ERR));
    oa__buffer_format(&script, "%s; PRAGMA journal_mode = WAL", change);
    oa_value_free(ask(path, script.bytes));
    return path;
}

static oa_value *old_contents(const char *path) {
    return ask(path, "SELECT name FROM sqlite_schema; SELECT * FROM oa_format;"
                     "SELECT * FROM oa_runs; SELECT * FROM oa_invocations;"
                     "SELECT * FROM oa_records; SELECT * FROM oa_documents");
}

static bool is_upgraded(const char *path) {
    OA_AUTO(oa_value) answer = ask(path, "PRAGMA integrity_check; SELECT version FROM oa_format");
    assert_contains(oa_value_string(answer), "ok|");
    return strcmp(oa_value_string(answer), "ok|2|") == 0;
}

typedef struct reading {
    oa_store *store;
    oa_value *all;
} reading;

static oa_status add_run(const oa_value *summary, void *data, oa_error **err) {
    reading *into = data;
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_run(into->store, oa_value_string(oa_value_get(summary, "run_id")), &record,
                             err));
    return oa_value_append_take(&into->all, OA_TEMP(oa_value_pack("[v, v]", summary, record)), err);
}

/* All that the store gives: 8 runs, and then a session and three collections. */
static oa_value *contents(oa_store *store) {
    static const char *const collections[] = {"oa.spans", "oa.batches", "oa.batch_parts"};
    reading into = {store};
    assert_ok(oa_store_list(store, NULL, add_run, &into, ERR));
    oa_value *item = NULL;
    assert_ok(oa_store_load_session(store, "chat", &item, ERR));
    assert_ok(oa_value_append_take(&into.all, &item, ERR));
    for (size_t i = 0; i < 3; i++) {
        assert_ok(oa_store_scan(store, collections[i], NULL, NULL, 99, &item, ERR));
        assert_true(oa_value_count(item) > 0);
        assert_ok(oa_value_append_take(&into.all, &item, ERR));
    }
    assert_int_equal(oa_value_count(into.all), 12);
    return into.all;
}

static oa_value *contents_at(const char *path) {
    OA_AUTO(oa_store) store = open_store(path, NULL);
    return contents(store);
}

/* Gives whether the process got to its end. This program has no threads, so it may fork. */
static bool open_in_child(const char *path, size_t writes) {
    pid_t pid = fork();
    if (pid == 0) {
        writes_left = writes;
        oa_store *store = NULL;
        oa_status status = oa_store_open(path, NULL, &store, NULL);
        oa_store_free(store);
        _exit(status == OA_OK && writes_left > 0 ? 0 : 1);
    }
    int status = 0;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return status == 0;
}

static void sweep_writes(void) {
    const char *path = old_store("");
    OA_AUTO(oa_value) before = old_contents(path);
    OA_AUTO(oa_value) after = contents_at(old_store(""));
    size_t left[2] = {0};
    path = old_store("");
    for (size_t writes = 0; !open_in_child(path, writes); writes++) {
        bool upgraded = is_upgraded(path);
        OA_AUTO(oa_value) found = upgraded ? contents_at(path) : old_contents(path);
        assert_identical(found, upgraded ? after : before);
        left[upgraded]++;
        if (upgraded)
            path = old_store("");
    }
    assert_true(left[0] > 20 && left[1] > 5);
}

static void a_kill_at_any_write_leaves_one_format_whole(void **state) {
    dies = true;
    sweep_writes();
}

static void a_full_disk_at_any_write_leaves_one_format_whole(void **state) {
    dies = false;
    sweep_writes();
}

#define ONE_RUN                                                                          \
    "DELETE FROM oa_runs WHERE number > 1; DELETE FROM oa_invocations WHERE number > 1;" \
    "DELETE FROM oa_records WHERE id >> 24 > 1; DELETE FROM oa_documents WHERE rowid > 1"

static oa_status open_one_run(void *data, oa_error **err) {
    const char **path = data;
    OA_AUTO(oa_store) store = NULL;
    oa_status status = oa_store_open(*path, NULL, &store, err);
    pause_allocation_faults();
    oa_store_free(OA_MOVE(store));
    if (is_upgraded(*path)) {
        reading into = {store = open_store(*path, NULL)};
        assert_ok(
            oa_store_list(store, &(oa_run_filter){.status = "suspended"}, add_run, &into, ERR));
        assert_int_equal(oa_value_count(into.all), 1);
        oa_value_free(into.all);
        *path = old_store(ONE_RUN);
    }
    resume_allocation_faults();
    return status;
}

static void running_out_of_memory_leaves_one_format_whole(void **state) {
    const char *path = old_store(ONE_RUN);
    sweep_allocations(open_one_run, (void *)&path);
}

static void damage_stays_with_its_run_and_gaps_are_closed(void **state) {
    OA_AUTO(oa_value) whole = contents_at(old_store(""));
    OA_AUTO(oa_store) store = open_store(
        old_store("UPDATE oa_records SET body = replace(body, 'hello', 'jello') WHERE id >> 24 = 1;"
                  "DELETE FROM oa_runs WHERE number = 2; DELETE FROM oa_records WHERE id >> 24 = 2;"
                  "DELETE FROM oa_invocations WHERE number = 2"),
        NULL);
    OA_AUTO(oa_value) record = NULL;
    assert_fails(oa_store_load_run(store, "paused", &record, ERR), OA_ERR_IO, NULL, "damaged");
    for (size_t i = 2; i < 8; i++)
        assert_stored(store, oa_value_at(oa_value_at(whole, i), 1));
}

static void a_read_only_store_is_read_and_left_as_it_was(void **state) {
    enum {
        NOBODY = 65534
    };
    OA_AUTO(oa_value) whole = contents_at(old_store(""));
    const char *path = old_store("");
    assert_int_equal(chmod(path, 0444) | chmod(temp_folder(), 0777), 0);
    uid_t user = geteuid();
    assert_int_equal(seteuid(user ? user : NOBODY), 0); /* root may write to anything */
    OA_AUTO(oa_store) store = NULL;
    oa_status opened = oa_store_open(path, NULL, &store, ERR);
    assert_int_equal(seteuid(user), 0);
    assert_ok(opened);
    OA_AUTO(oa_value) found = contents(store);
    assert_identical(found, whole);
    assert_fails(oa_store_delete(store, "paused", ERR), OA_ERR_IO, NULL, "read-only");
    assert_false(is_upgraded(path));
}

int main(void) {
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)metered_write);
    vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)metered_write);
    return RUN_STORE_TESTS(SQLITE_STORE, SQLITE_STORE,
                           TEST(a_kill_at_any_write_leaves_one_format_whole),
                           TEST(a_full_disk_at_any_write_leaves_one_format_whole),
                           TEST(running_out_of_memory_leaves_one_format_whole),
                           TEST(damage_stays_with_its_run_and_gaps_are_closed),
                           TEST(a_read_only_store_is_read_and_left_as_it_was));
}
