/* The SQLite driver, which the SQL store calls. A writer holds the file's one write lock, so
 * statements lock nothing more. */
#include "store/sql_driver.h"

#include "base/memory.h"
#include "base/thread.h"
#include "base/value/value.h"
#include "store/lock_file.h"
#include "store/passages/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READER_BYTES ((size_t)128 << 10)

typedef struct connection {
    sqlite3 *db;
    int lock_file;  /* -1 until a lease is asked for */
    bool is_copy;   /* of a read-only store in format 1 */
    bool disk_full; /* as far as the last failure showed */
    const oa__statement *statements[OA__SQL_MAX_STATEMENTS];
    sqlite3_stmt *prepared[OA__SQL_MAX_STATEMENTS];
} connection;

static const char *path_of(const connection *c) {
    return sqlite3_db_filename(c->db, "main");
}

static oa_status fail_read_only(oa_error **err) {
    return oa_fail(err, OA_ERR_IO, "the file or its folder is read-only");
}

static oa_status fail_with_code(connection *c, int code, const char *text, oa_error **err) {
    int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(c->db) : 0;
    c->disk_full = code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT;
    if (code == SQLITE_NOMEM)
        return oa__nomem(err);
    if (code == SQLITE_BUSY || code == SQLITE_PROTOCOL)
        return oa_fail_with(err, OA_ERR_TIMEOUT, &(oa_error_options){.transient = OA_ON},
                            "another process keeps it locked");
    if (code == SQLITE_READONLY)
        return fail_read_only(err);
    if (cause)
        return oa_fail(err, OA_ERR_IO, "%s: %s", text, strerror(cause));
    return oa_fail(err, OA_ERR_IO, "%s", text);
}

static oa_status fail(connection *c, oa_error **err) {
    return fail_with_code(c, sqlite3_errcode(c->db), sqlite3_errmsg(c->db), err);
}

static oa_status execute(void *data, const char *script, oa_error **err) {
    connection *c = data;
    return sqlite3_exec(c->db, script, NULL, NULL, NULL) == SQLITE_OK ? OA_OK : fail(c, err);
}

static int bind_value(sqlite3_stmt *prepared, int index, const oa_value *value, bool is_blob) {
    if (is_blob)
        return sqlite3_bind_blob64(prepared, index, oa_value_string(value), oa_value_count(value),
                                   SQLITE_STATIC);
    switch (oa_value_kind(value)) {
    case OA_KIND_INT: return sqlite3_bind_int64(prepared, index, oa_value_int(value));
    case OA_KIND_FLOAT: return sqlite3_bind_double(prepared, index, oa_value_float(value));
    case OA_KIND_STRING:
        return sqlite3_bind_text64(prepared, index, oa_value_string(value), oa_value_count(value),
                                   SQLITE_STATIC, SQLITE_UTF8);
    default: return sqlite3_bind_null(prepared, index);
    }
}

/* SQLite numbers parameters as they first appear, and takes "$2" for a name. */
static bool bind_all(sqlite3_stmt *prepared, const oa_value *parameters, size_t blob) {
    for (int index = 1; index <= sqlite3_bind_parameter_count(prepared); index++) {
        size_t number = strtoul(sqlite3_bind_parameter_name(prepared, index) + 1, NULL, 10);
        if (bind_value(prepared, index, oa_value_at(parameters, number - 1), number == blob) !=
            SQLITE_OK)
            return false;
    }
    return true;
}

static oa_value *read_blob(sqlite3_stmt *prepared, int column) {
    const void *bytes = sqlite3_column_blob(prepared, column);
    size_t length = (size_t)sqlite3_column_bytes(prepared, column);
    return bytes || length == 0 ? oa__value_new_bytes(bytes, length) : NULL;
}

static oa_value *read_column(sqlite3_stmt *prepared, int column) {
    switch (sqlite3_column_type(prepared, column)) {
    case SQLITE_NULL: return oa_value_new_null();
    case SQLITE_INTEGER: return oa_value_new_int(sqlite3_column_int64(prepared, column));
    case SQLITE_FLOAT: return oa_value_new_float(sqlite3_column_double(prepared, column));
    case SQLITE_BLOB: return read_blob(prepared, column);
    default: break;
    }
    const char *text = (const char *)sqlite3_column_text(prepared, column);
    return text ? oa_value_new_text(text, (size_t)sqlite3_column_bytes(prepared, column)) : NULL;
}

static oa_status read_rows(connection *c, sqlite3_stmt *prepared, oa_value **rows, oa_error **err) {
    int code = SQLITE_OK;
    while ((code = sqlite3_step(prepared)) == SQLITE_ROW) {
        if (!rows)
            continue;
        OA_AUTO(oa_value) row = NULL;
        for (int column = 0; column < sqlite3_column_count(prepared); column++)
            OA_TRY(oa_value_append_take(&row, OA_TEMP(read_column(prepared, column)), err));
        OA_TRY(oa_value_append_take(rows, &row, err));
    }
    return code == SQLITE_DONE ? OA_OK : fail(c, err);
}

static oa_status run(void *data, const oa__statement *statement, const oa_value *parameters,
                     oa_value **rows, oa_error **err) {
    connection *c = data;
    sqlite3_stmt **prepared = &c->prepared[oa__statement_slot(c->statements, statement)];
    if (!*prepared && sqlite3_prepare_v3(c->db, statement->text, -1, SQLITE_PREPARE_PERSISTENT,
                                         prepared, NULL) != SQLITE_OK)
        return fail(c, err);
    oa_status status = bind_all(*prepared, parameters, statement->blob)
                           ? read_rows(c, *prepared, rows, err)
                           : fail(c, err);
    sqlite3_reset(*prepared);
    sqlite3_clear_bindings(*prepared);
    if (status || !statement->numbers)
        return status;
    int64_t number = sqlite3_last_insert_rowid(c->db);
    return oa_value_append_take(rows, OA_TEMP(oa_value_pack("[I]", number)), err);
}

static oa_status begin(void *data, oa_error **err) {
    static const oa__statement BEGIN = {"BEGIN IMMEDIATE"};
    if (((connection *)data)->is_copy)
        return fail_read_only(err);
    return run(data, &BEGIN, NULL, NULL, err);
}

static oa_status commit(void *data, oa_error **err) {
    static const oa__statement COMMIT = {"COMMIT"};
    return run(data, &COMMIT, NULL, NULL, err);
}

static void roll_back(void *data) {
    connection *c = data;
    if (!sqlite3_get_autocommit(c->db))
        sqlite3_exec(c->db, "ROLLBACK", NULL, NULL, NULL);
}

static oa_status read_format(void *data, int64_t *format, oa_error **err) {
    static const oa__statement TABLES = {"SELECT max(name = 'oa_format') FROM sqlite_schema"};
    static const oa__statement FORMAT = {"SELECT max(version) FROM oa_format"};
    connection *c = data;
    OA_AUTO(oa_value) rows = NULL;
    /* Even a reader needs a little space, for the index of the write-ahead log. */
    if (run(c, &TABLES, NULL, &rows, NULL) != OA_OK) {
        if (c->disk_full)
            oa__lock_file_give_up_space(path_of(c), READER_BYTES);
        oa__value_assign(&rows, NULL);
        OA_TRY(run(c, &TABLES, NULL, &rows, err));
    }
    const oa_value *has_format = oa_value_at(oa_value_at(rows, 0), 0);
    if (oa_value_kind(has_format) == OA_KIND_NULL)
        return OA_OK;
    if (!oa_value_int(has_format))
        return oa_fail(err, OA_ERR_INVALID, "it is the database of some other program");
    OA_TRY(run(data, &FORMAT, NULL, &rows, err));
    *format = oa_value_int(oa_value_at(oa_value_at(rows, 1), 0));
    return OA_OK;
}

static void forget_statements(connection *c) {
    for (size_t i = 0; i < OA__SQL_MAX_STATEMENTS; i++)
        sqlite3_finalize(OA_MOVE(c->prepared[i]));
}

static void disconnect(void *data) {
    connection *c = data;
    forget_statements(c);
    sqlite3_close(c->db);
    if (c->lock_file >= 0)
        close(c->lock_file);
    oa__free(c);
}

static oa_status connect_to(const char *file, connection **out, oa_error **err) {
    connection *c = OA__NEW(connection);
    OA_TRY(oa__made(c, err));
    c->lock_file = -1;
    if (sqlite3_open_v2(file, &c->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        oa__sqlite_add_weight(c->db)) {
        oa_status status = fail(c, err);
        disconnect(c);
        return status;
    }
    /* Until the format is known to be ours, not even closing may write to the file. */
    sqlite3_db_config(c->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    *out = c;
    return OA_OK;
}

/* A store that cannot be upgraded in place, such as a backup, is read through a temporary copy. */
static oa_status switch_to_copy(connection *c, oa_error **err) {
    sqlite3 *copy = NULL;
    int code = sqlite3_open_v2("", &copy, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    sqlite3_backup *backup = code ? NULL : sqlite3_backup_init(copy, "main", c->db, "main");
    code = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(copy);
    sqlite3_backup_finish(backup);
    if (code != SQLITE_DONE) {
        sqlite3_close(copy);
        return fail_with_code(c, code, sqlite3_errstr(code), err);
    }
    forget_statements(c);
    sqlite3_close(c->db);
    c->db = copy;
    c->is_copy = true;
    return OA_OK;
}

static bool is_read_only(void *data) {
    const connection *c = data;
    return c->is_copy || sqlite3_db_readonly(c->db, "main");
}

static oa_status set_up(void *data, int64_t format, oa_error **err) {
    connection *c = data;
    sqlite3_db_config(c->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (is_read_only(c))
        return format == 1 ? switch_to_copy(c, err) : OA_OK;
    return execute(
        c, "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA journal_mode = WAL", err);
}

static oa_status open_reader(void *data, void **reader, oa_error **err) {
    const connection *writer = data;
    connection *c = NULL;
    if (*path_of(writer)) /* a copy has none, nor has a store in memory */
        OA_TRY(connect_to(path_of(writer), &c, err));
    *reader = c;
    return OA_OK;
}

/* Removing. The write-ahead log holds old pages until it is copied to the file and emptied. */

static oa_status wipe(void *data, oa_error **err) {
    connection *c = data;
    int code = sqlite3_wal_checkpoint_v2(c->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    return code == SQLITE_OK ? OA_OK : fail(c, err);
}

/* secure_delete clears a row where it is, but not the copy that may have stayed in the unused part
 * of a page when the row was moved. */
static oa_status rewrite(void *data, oa_error **err) {
    int mark = oa__lock_file_mark_rewrite(path_of(data));
    oa_status status = execute(data, OA__SQLITE_MERGE_WORDS "VACUUM", err);
    /* One that ran out of space has filled the log, so that is emptied either way. */
    sqlite3_wal_checkpoint_v2(((connection *)data)->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL,
                              NULL);
    if (mark >= 0)
        close(mark);
    return status;
}

static bool is_being_rewritten(void *data) {
    return oa__lock_file_shows_rewrite(path_of(data));
}

static bool make_room(void *data) {
    connection *c = data;
    if (!c->disk_full)
        return false;
    oa__lock_file_give_up_space(path_of(c), SIZE_MAX);
    return wipe(c, NULL) == OA_OK || !c->disk_full;
}

/* Leases. */

static oa_status try_lock(void *data, int64_t key, bool *taken, oa_error **err) {
    connection *c = data;
    if (is_read_only(c))
        return fail_read_only(err);
    if (c->lock_file < 0)
        OA_TRY(oa__lock_file_open(path_of(c), &c->lock_file, err));
    return oa__lock_file_try_lock(c->lock_file, key, taken, err);
}

static void unlock(void *data, int64_t key) {
    oa__lock_file_unlock(((connection *)data)->lock_file, key);
}

static const oa__sql_driver DRIVER = {
    .schema = OA__SQL_SCHEMA("INTEGER PRIMARY KEY", "INTEGER PRIMARY KEY", "TEXT", "BLOB",
                             " WITHOUT ROWID")
        OA__SQL_PASSAGE_SCHEMA("INTEGER PRIMARY KEY", "INTEGER PRIMARY KEY", "TEXT", "BLOB")
            OA__SQLITE_WORDS_SCHEMA,
    .words = &oa__sqlite_words,
    .begin_change = "BEGIN IMMEDIATE",
    .max_retry_wait_ms = 8,
    .read_format = read_format,
    .is_read_only = is_read_only,
    .set_up = set_up,
    .open_reader = open_reader,
    .close = disconnect,
    .execute = execute,
    .begin = begin,
    .run = run,
    .commit = commit,
    .roll_back = roll_back,
    .make_room = make_room,
    .wipe = wipe,
    .rewrite = rewrite,
    .is_being_rewritten = is_being_rewritten,
    .try_lock = try_lock,
    .unlock = unlock,
};

static void make_folders(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU); /* making the file reports a folder that is still missing */
        *slash = '/';
    }
}

/* SQLite would make the file readable by all. Its -wal and -shm files copy this one's mode.
 * Closing a descriptor drops the process's locks on the file, so no other thread may get as far as
 * opening the database in between. Returns an errno, or 0. */
static int make_file(char *path) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    OA__LOCKED(&mutex);
    make_folders(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return errno == EEXIST ? 0 : errno;
    close(fd);
    return 0;
}

static oa_status find_file(char *file, const char *name, oa_switch create, oa_error **err) {
    struct stat facts = {0};
    int cause = create == OA_OFF ? 0 : make_file(file);
    if (!cause && stat(file, &facts) != 0)
        cause = errno;
    if (!cause && S_ISDIR(facts.st_mode))
        cause = EISDIR;
    if (!cause)
        return OA_OK;
    return oa_fail(err, cause == ENOENT && create == OA_OFF ? OA_ERR_NOT_FOUND : OA_ERR_IO,
                   "store \"%s\": %s", name, strerror(cause));
}

oa_status oa__sqlite_store_open(const char *path, const oa_store_options *options, oa_store **out,
                                oa_error **err) {
    /* With "./" in front, SQLite cannot take a name for a URI. */
    OA__AUTO(char) file = oa__format("%s%s", *path == '/' ? "" : "./", path);
    OA_TRY(oa__made(file, err));
    OA_TRY(find_file(file, path, options->create, err));
    connection *c = NULL;
    oa_status status = connect_to(file, &c, err);
    if (status)
        return oa_error_wrap(err, status, "store \"%s\"", path);
    return oa__sql_store_open(&DRIVER, c, path, options, out, err);
}

oa_status oa__sqlite_store_open_in_memory(oa_store **out, oa_error **err) {
    connection *c = NULL;
    OA_TRY(connect_to(":memory:", &c, err));
    return oa__sql_store_open(&DRIVER, c, OA_STORE_MEMORY, &(oa_store_options){0}, out, err);
}
