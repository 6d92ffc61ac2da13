/* The SQLite store's file: what it costs, and what happens when it is full, locked or damaged. */
#include "support/stores.h"

#include "store/lock_file.h"
#include "store/sql.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* SQLite lets a program replace the system calls that it makes. */
static size_t bytes_written;
static size_t writes_left = SIZE_MAX;

static ssize_t metered_write(int fd, const void *bytes, size_t count, off_t offset) {
    if (writes_left == 0) {
        errno = ENOSPC;
        return -1;
    }
    writes_left--;
    bytes_written += count;
    return pwrite(fd, bytes, count, offset);
}

static void meter_writes(void) {
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)metered_write);
    vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)metered_write);
}

static sqlite3 *open_and_run(const char *path, const char *script) {
    sqlite3 *db = NULL;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, script, NULL, NULL, NULL), SQLITE_OK);
    return db;
}

static void run_sql(const char *path, const char *script) {
    sqlite3_close(open_and_run(path, script));
}

static int64_t select_number(const char *path, const char *query) {
    sqlite3 *db = open_and_run(path, "");
    sqlite3_stmt *statement = NULL;
    assert_int_equal(sqlite3_prepare_v2(db, query, -1, &statement, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    int64_t number = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    sqlite3_close(db);
    return number;
}

static oa_value *filler(size_t bytes) {
    char *text = malloc(bytes);
    /* Random, so that compression takes no more than a quarter off. */
    for (size_t i = 0; i < bytes; i++)
        text[i] = (char)('#' + random_below('~' - '#'));
    oa_value *value = oa_value_new_text(text, bytes);
    free(text);
    return value;
}

/* Appends an entry of this size to the record's history. */
static void grow(oa_value **record, size_t bytes) {
    OA_AUTO(oa_value) log = oa_value_ref(oa_value_get(oa_value_get(*record, "state"), "log"));
    assert_ok(oa_value_append_take(&log, OA_TEMP(filler(bytes)), ERR));
    assert_ok(oa_value_set_take(record, "state", OA_TEMP(oa_value_pack("{s:v}", "log", log)), ERR));
}

/* Saves run "r" with a snapshot and this many deltas, and gives its record. */
static oa_value *save_steps(oa_store *store, int steps, size_t bytes_each) {
    oa_value *record = new_record("r", "r", 1, "{}");
    assert_ok(oa_store_save(store, record, OA_SAVE_CLAIM, ERR));
    for (int i = 0; i < steps; i++) {
        grow(&record, bytes_each);
        assert_ok(oa_store_save(store, record, OA_SAVE_STEP, ERR));
    }
    return record;
}

static const char *closed_store(oa_value **record) {
    const char *path = new_store_location();
    OA_AUTO(oa_store) store = open_store(path, NULL);
    *record = save_steps(store, 3, 10);
    return path;
}

static void a_small_step_writes_about_one_page(void **state) {
    OA_AUTO(oa_store) store = new_store();
    bytes_written = 0;
    oa_value_free(save_steps(store, 300, 100));
    assert_in_range(bytes_written, 300 * 4096, 300 * 4096 * 13 / 10);
}

static size_t bytes_to_save_history(int steps) {
    OA_AUTO(oa_store) store = new_store();
    bytes_written = 0;
    OA_AUTO(oa_value) record = save_steps(store, steps, 20000);
    assert_stored(store, record);
    return bytes_written;
}

static void a_growing_history_costs_linear_bytes(void **state) {
    assert_in_range(bytes_to_save_history(50), 50 * 20000, 50 * 20000 * 3);
    assert_in_range(bytes_to_save_history(500), 500 * 20000, 500 * 20000 * 3);
}

static void history_keeps_every_save_and_loading_reads_little(void **state) {
    const char *path = new_store_location();
    OA_AUTO(oa_store) store = open_store(path, NULL);
    OA_AUTO(oa_value) record = save_steps(store, 0, 0);
    for (size_t i = 0; i < 100; i++) {
        assert_ok(oa_value_set_take(&record, "state", OA_TEMP(filler(50000 - i)), ERR));
        assert_ok(oa_store_save(store, record, OA_SAVE_STEP, ERR));
    }
    assert_stored(store, record);
    assert_int_equal(select_number(path, "SELECT count(*) FROM oa_records"), 101);
    assert_in_range(select_number(path, "SELECT sum(length(data)) FROM oa_records WHERE id >="
                                        " (SELECT max(id) FROM oa_records WHERE is_snapshot)"),
                    1, 400000);
}

static void a_signal_adds_only_its_change_to_the_history(void **state) {
    const char *path = new_store_location();
    OA_AUTO(oa_store) store = open_store(path, NULL);
    oa_value_free(save_steps(store, 20, 1000));
    int64_t before = select_number(path, "SELECT sum(length(data)) FROM oa_records");
    for (int epoch = 2; epoch < 12; epoch++) {
        OA_AUTO(oa_value) record = NULL;
        assert_ok(oa_store_load_run(store, "r", &record, ERR));
        assert_ok(oa_value_set_take(&record, "epoch", OA_TEMP(oa_value_new_int(epoch)), ERR));
        grow(&record, 10);
        assert_ok(oa_store_save(store, record, OA_SAVE_CLAIM, ERR));
        assert_ok(oa_store_save(store, record, OA_SAVE_SUSPEND, ERR));
        assert_stored(store, record);
    }
    assert_int_equal(select_number(path, "SELECT count(*) FROM oa_records"), 21 + 20);
    assert_in_range(select_number(path, "SELECT sum(length(data)) FROM oa_records"), before,
                    before + 2000);
}

static void a_short_run_ends_as_one_row(void **state) {
    const char *path = new_store_location();
    OA_AUTO(oa_store) store = open_store(path, NULL);
    OA_AUTO(oa_value) record = save_steps(store, 5, 100);
    grow(&record, 100);
    assert_ok(oa_store_save(store, record, OA_SAVE_END, ERR));
    assert_stored(store, record);
    assert_int_equal(select_number(path, "SELECT count(*) FROM oa_records"), 1);
}

static void finished_runs_hold_no_memory(void **state) {
    OA_AUTO(oa_store) store = new_store();
    size_t live = live_allocations();
    assert_ok(save_record(store, "a", "a", 1, OA_SAVE_CLAIM, "{}"));
    assert_ok(save_record(store, "a", "a", 1, OA_SAVE_END, "{}"));
    assert_ok(save_record(store, "b", "b", 1, OA_SAVE_CLAIM, "{}"));
    assert_ok(save_record(store, "b", "b", 1, OA_SAVE_SUSPEND, "{}"));
    assert_int_equal(live_allocations(), live);
}

static void a_delta_is_never_laid_over_another_writers_save(void **state) {
    const char *path = new_store_location();
    OA_AUTO(oa_store) store = open_store(path, NULL);
    OA_AUTO(oa_store) other = open_store(path, NULL);
    OA_AUTO(oa_value) record = save_steps(store, 0, 0);
    assert_ok(save_record(other, "r", "r", 1, OA_SAVE_STEP, "{'graph': 'another'}"));
    grow(&record, 10);
    assert_ok(oa_store_save(store, record, OA_SAVE_STEP, ERR));
    assert_stored(other, record);
}

static unsigned mode_of(const char *name) {
    struct stat facts;
    assert_int_equal(stat(temp_path(name), &facts), 0);
    return facts.st_mode & 0777U;
}

static void the_files_are_for_their_owner_alone(void **state) {
    mode_t mask = umask(0);
    OA_AUTO(oa_store) store = open_store(temp_path("new/.oa/store.db"), NULL);
    umask(mask);
    oa_value_free(save_steps(store, 1, 10));
    assert_int_equal(mode_of("new/.oa"), 0700);
    assert_int_equal(mode_of("new/.oa/store.db"), 0600);
    assert_int_equal(mode_of("new/.oa/store.db-wal"), 0600);
}

static void assert_refused(const char *location, oa_switch create, oa_status status,
                           const char *part) {
    oa_store *store = NULL;
    assert_fails(oa_store_open(location, &(oa_store_options){.create = create}, &store, ERR),
                 status, NULL, part);
    assert_null(store);
}

static void bad_locations_are_refused(void **state) {
    assert_refused("", OA_ON, OA_ERR_INVALID, "empty");
    assert_refused(temp_folder(), OA_ON, OA_ERR_IO, "Is a directory");
    assert_refused(temp_path("absent.db"), OA_OFF, OA_ERR_NOT_FOUND, "absent.db");
    assert_int_not_equal(access(temp_path("absent.db"), F_OK), 0);
    assert_refused("postgress://me:hunter2@127.0.0.1/db", OA_ON, OA_ERR_INVALID, "postgresql://");
    assert_lacks(oa_error_summary(*ERR), "hunter2");
}

static void assert_refused_untouched(const char *path, oa_status status, const char *part) {
    OA__BUFFER(before);
    OA__BUFFER(after);
    assert_ok(oa__buffer_read_file(&before, path, 1 << 20, ERR));
    assert_refused(path, OA_ON, status, part);
    assert_ok(oa__buffer_read_file(&after, path, 1 << 20, ERR));
    assert_int_equal(after.length, before.length);
    assert_memory_equal(after.bytes, before.bytes, before.length);
}

static void files_that_are_not_ours_are_refused_untouched(void **state) {
    OA_AUTO(oa_value) record = NULL;
    const char *newer = closed_store(&record);
    sqlite3 *db = open_and_run(newer, "UPDATE oa_format SET version = 3");
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(db);
    assert_refused_untouched(newer, OA_ERR_UNSUPPORTED, "format 3, from a later version");
    run_sql(temp_path("other.db"), "CREATE TABLE customers (name)");
    assert_refused_untouched(temp_path("other.db"), OA_ERR_INVALID, "some other program");
    assert_refused_untouched(temp_file("rows.csv", "name,age\nAda,36\n"), OA_ERR_IO,
                             "not a database");
}

static void a_full_disk_at_any_write_leaves_the_last_record(void **state) {
    const char *path = new_store_location();
    OA_AUTO(oa_store) store = open_store(path, NULL);
    OA_AUTO(oa_value) good = save_steps(store, 2, 3000);
    OA_AUTO(oa_value) next = oa_value_ref(good);
    grow(&next, 30000);
    size_t allowed = 0;
    for (;; allowed++) {
        writes_left = allowed;
        oa_status status = oa_store_save(store, next, OA_SAVE_STEP, ERR);
        writes_left = SIZE_MAX;
        if (status == OA_OK)
            break;
        assert_error(*ERR, OA_ERR_IO, NULL, "disk is full");
        OA_AUTO(oa_store) reopened = open_store(path, NULL);
        assert_stored(reopened, good);
    }
    assert_true(allowed > 8);
    assert_stored(store, next);
}

static bool file_has(const char *path, const char *suffix, const void *piece, size_t length) {
    char name[4096];
    snprintf(name, sizeof name, "%s%s", path, suffix);
    OA__BUFFER(file);
    assert_ok(oa__buffer_read_file(&file, name, 64 << 20, ERR));
    return memmem(oa__buffer_text(&file), file.length, piece, length) != NULL;
}

/* Rows are compressed, so it is pieces of the stored bytes that are looked for. */
static void pruned_runs_leave_nothing_in_the_files(void **state) {
    enum {
        RUNS = 300,
        PIECE = 24
    };
    const char *path = new_store_location();
    OA_AUTO(oa_store) store = open_store(path, NULL);
    for (size_t i = 0; i < RUNS; i++) {
        char id[16];
        snprintf(id, sizeof id, "r%zu", i);
        OA_AUTO(oa_value) record = new_record(id, id, 1, i % 3 ? "{'graph': 'old'}" : "{}");
        grow(&record, i % 50 ? 200 + random_below(900) : 20000);
        assert_ok(oa_store_save(store, record, OA_SAVE_CLAIM, ERR));
        assert_ok(oa_store_save(store, record, OA_SAVE_END, ERR));
    }
    char pieces[RUNS][PIECE];
    size_t count = 0;
    sqlite3 *db = open_and_run(path, "");
    sqlite3_stmt *rows = NULL;
    sqlite3_prepare_v2(db,
                       "SELECT substr(data, 80, 24) FROM oa_records"
                       " WHERE is_snapshot AND (id >> 28) % 3 <> 1",
                       -1, &rows, NULL);
    while (sqlite3_step(rows) == SQLITE_ROW)
        memcpy(pieces[count++], sqlite3_column_blob(rows, 0), PIECE);
    sqlite3_finalize(rows);
    sqlite3_close(db);
    assert_int_equal(count, 200);
    assert_true(file_has(path, "-wal", pieces[count - 1], PIECE));
    assert_ok(oa_store_prune(store, &(oa_run_filter){.graph = "old"}, NULL, ERR));
    /* Only a rewritten file is sure to have no stray copy, and it has no free page. */
    assert_int_equal(select_number(path, "PRAGMA freelist_count"), 0);
    for (size_t i = 0; i < count; i++)
        assert_false(file_has(path, "", pieces[i], PIECE) ||
                     file_has(path, "-wal", pieces[i], PIECE));
}

static oa_status count_run(const oa_value *summary, void *count, oa_error **err) {
    ++*(int *)count;
    return OA_OK;
}

static int count_of_tenant(oa_store *store, const char *tenant) {
    OA_AUTO(oa_value) metadata = oa_value_pack("{s:s}", "tenant", tenant);
    int count = 0;
    assert_ok(oa_store_list(store, &(oa_run_filter){.metadata = metadata}, count_run, &count, ERR));
    return count;
}

static void the_index_follows_metadata_and_spares_reading_other_runs(void **state) {
    const char *path = new_store_location();
    OA_AUTO(oa_store) store = open_store(path, NULL);
    assert_ok(save_record(store, "a", "a", 1, OA_SAVE_CLAIM, "{'metadata': {'tenant': 'x'}}"));
    assert_ok(save_record(store, "b", "b", 1, OA_SAVE_CLAIM, "{'metadata': {'tenant': 'w'}}"));
    run_sql(path, "UPDATE oa_invocations SET checksum = 0 WHERE run_id = 'b'");
    assert_int_equal(count_of_tenant(store, "x"), 1);
    assert_ok(save_record(store, "a", "a", 1, OA_SAVE_END, "{'metadata': {'tenant': 'y'}}"));
    assert_int_equal(count_of_tenant(store, "y"), 1);
    assert_ok(save_record(store, "a", "a2", 2, OA_SAVE_CLAIM, "{'metadata': {'tenant': 7}}"));
    assert_int_equal(count_of_tenant(store, "7"), 1);
    assert_ok(oa_store_delete(store, "a2", ERR));
    assert_ok(oa_store_delete(store, "b", ERR));
    assert_int_equal(select_number(path, "SELECT count(*) FROM oa_tags"), 0);
}

static void a_summary_too_large_for_a_page_is_still_listed(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_value) record = new_record("r", "r", 1, "{'metadata': {'tenant': 'x'}}");
    assert_ok(oa_value_set_take(&record, "suspension", OA_TEMP(filler(20000)), ERR));
    assert_ok(oa_store_save(store, record, OA_SAVE_CLAIM, ERR));
    assert_int_equal(count_of_tenant(store, "x"), 1);
}

static void a_locked_store_times_out_and_can_still_be_read(void **state) {
    const char *path = new_store_location();
    OA_AUTO(oa_store) store = open_store(path, &(oa_store_options){.timeout_ms = 30});
    OA_AUTO(oa_value) record = save_steps(store, 1, 10);
    sqlite3 *holder = open_and_run(path, "BEGIN IMMEDIATE");
    assert_fails(save_record(store, "r", "r", 1, OA_SAVE_STEP, "{}"), OA_ERR_TIMEOUT, NULL,
                 "locked");
    assert_stored(store, record);
    sqlite3_close(holder);
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_STEP, "{}"));
}

static void *end_rewrite_late(void *holder) {
    usleep(200000);
    sqlite3_close(holder);
    return NULL;
}

static void a_save_outwaits_a_rewrite_whatever_its_timeout(void **state) {
    const char *path = new_store_location();
    OA_AUTO(oa_store) store = open_store(path, &(oa_store_options){.timeout_ms = 30});
    bool live = false;
    assert_ok(oa_store_run_is_live(store, "r", &live, ERR));
    int mark = oa__lock_file_mark_rewrite(path);
    pthread_t rewriter;
    assert_int_equal(
        pthread_create(&rewriter, NULL, end_rewrite_late, open_and_run(path, "BEGIN IMMEDIATE")),
        0);
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    pthread_join(rewriter, NULL);
    close(mark);
    assert_false(oa__lock_file_shows_rewrite(path));
}

static void a_read_only_store_can_be_read_but_not_written(void **state) {
    enum {
        NOBODY = 65534
    };
    OA_AUTO(oa_value) record = NULL;
    const char *path = closed_store(&record);
    assert_int_equal(chmod(path, 0444) | chmod(temp_folder(), 0777), 0);
    uid_t user = geteuid();
    assert_int_equal(seteuid(user ? user : NOBODY), 0); /* root may write to anything */
    OA_AUTO(oa_store) store = NULL;
    oa_status opened = oa_store_open(path, NULL, &store, ERR);
    assert_int_equal(seteuid(user), 0);
    assert_ok(opened);
    assert_fails(save_record(store, "r", "r", 1, OA_SAVE_STEP, "{}"), OA_ERR_IO, NULL, "read-only");
    assert_stored(store, record);
}

static void damaged_records_are_noticed_and_spare_other_runs(void **state) {
    static const char *const DAMAGE[] = {
        "UPDATE oa_records SET checksum = checksum + 1 WHERE id % 16 = 1",
        "UPDATE oa_records SET data = substr(data, 2) WHERE id % 16 = 3",
        "DELETE FROM oa_records WHERE id % 16 = 0", "DELETE FROM oa_records WHERE id % 16 = 2",
        "DELETE FROM oa_records"};
    for (size_t i = 0; i < sizeof DAMAGE / sizeof *DAMAGE; i++) {
        OA_AUTO(oa_value) record = NULL;
        const char *path = closed_store(&record);
        run_sql(path, DAMAGE[i]);
        OA_AUTO(oa_store) store = open_store(path, NULL);
        OA_AUTO(oa_value) loaded = NULL;
        assert_fails(oa_store_load_run(store, "r", &loaded, ERR), OA_ERR_IO, NULL,
                     "invocation \"r\" is damaged");
        assert_null(loaded);
        OA_AUTO(oa_value) other = new_record("other", "other", 1, "{}");
        assert_ok(oa_store_save(store, other, OA_SAVE_CLAIM, ERR));
        assert_stored(store, other);
        assert_ok(oa_store_delete(store, "r", ERR));
    }
}

static void a_damaged_document_or_file_is_noticed(void **state) {
    const char *path = new_store_location();
    oa_store *store = open_store(path, NULL);
    assert_ok(oa_store_add(store, "c", "n", 5, 9, NULL, ERR));
    run_sql(path, "UPDATE oa_documents SET data = substr(data, 1, length(data) - 1) || '6'");
    assert_fails(oa_store_add(store, "c", "n", 1, 9, NULL, ERR), OA_ERR_IO, NULL,
                 "document \"n\" is damaged");
    oa_store_free(store);
    assert_int_equal(truncate(path, 6000), 0);
    assert_refused_untouched(path, OA_ERR_IO, "malformed");
}

static void a_cancelled_store_saves_but_does_not_outwait_a_lock(void **state) {
    const char *where = new_store_location();
    OA_AUTO(oa_cancel) stop = oa_cancel_new(NULL, OA_UNLIMITED);
    OA_AUTO(oa_store) store =
        open_store(where, &(oa_store_options){.timeout_ms = OA_UNLIMITED, .cancel = stop});
    oa_cancel_request(stop);
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    sqlite3 *holder = open_and_run(where, "BEGIN IMMEDIATE");
    assert_fails(save_record(store, "r", "r", 1, OA_SAVE_END, "{'state': 1}"), OA_ERR_TIMEOUT, NULL,
                 "locked");
    sqlite3_close(holder);
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_END, "{'state': 1}"));
}

int main(void) {
    meter_writes();
    return RUN_STORE_TESTS(
        SQLITE_STORE, SQLITE_STORE, TEST(a_small_step_writes_about_one_page),
        TEST(a_growing_history_costs_linear_bytes),
        TEST(history_keeps_every_save_and_loading_reads_little),
        TEST(a_signal_adds_only_its_change_to_the_history), TEST(a_short_run_ends_as_one_row),
        TEST(pruned_runs_leave_nothing_in_the_files),
        TEST(the_index_follows_metadata_and_spares_reading_other_runs),
        TEST(a_summary_too_large_for_a_page_is_still_listed), TEST(finished_runs_hold_no_memory),
        TEST(a_delta_is_never_laid_over_another_writers_save),
        TEST(the_files_are_for_their_owner_alone), TEST(bad_locations_are_refused),
        TEST(files_that_are_not_ours_are_refused_untouched),
        TEST(a_full_disk_at_any_write_leaves_the_last_record),
        TEST(a_save_outwaits_a_rewrite_whatever_its_timeout),
        TEST(a_locked_store_times_out_and_can_still_be_read),
        TEST(a_cancelled_store_saves_but_does_not_outwait_a_lock),
        TEST(a_read_only_store_can_be_read_but_not_written),
        TEST(damaged_records_are_noticed_and_spare_other_runs),
        TEST(a_damaged_document_or_file_is_noticed));
}
