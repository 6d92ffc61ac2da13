/* The SQLite driver. A writer holds the file's one write lock, so statements lock nothing more. */
#include "store/sql_driver.h"

#include "base/memory.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct connection {
    sqlite3 *db;
    const oa__statement *statements[OA__SQL_MAX_STATEMENTS];
    sqlite3_stmt *prepared[OA__SQL_MAX_STATEMENTS];
} connection;

static oa_status fail(sqlite3 *db, oa_error **err) {
    int code = sqlite3_errcode(db);
    const char *text = sqlite3_errmsg(db);
    if (code == SQLITE_NOMEM)
        return oa__nomem(err);
    if (code == SQLITE_BUSY || code == SQLITE_PROTOCOL)
        return oa_fail_with(err, OA_ERR_TIMEOUT, &(oa_error_options){.transient = OA_ON},
                            "another process keeps it locked");
    if (code == SQLITE_READONLY)
        return oa_fail(err, OA_ERR_IO, "the file or its folder is read-only");
    if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && sqlite3_system_errno(db))
        return oa_fail(err, OA_ERR_IO, "%s: %s", text, strerror(sqlite3_system_errno(db)));
    return oa_fail(err, OA_ERR_IO, "%s", text);
}

static oa_status execute(sqlite3 *db, const char *script, oa_error **err) {
    return sqlite3_exec(db, script, NULL, NULL, NULL) == SQLITE_OK ? OA_OK : fail(db, err);
}

static int bind_value(sqlite3_stmt *prepared, int index, const oa_value *value) {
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
static bool bind_all(sqlite3_stmt *prepared, const oa_value *parameters) {
    for (int index = 1; index <= sqlite3_bind_parameter_count(prepared); index++) {
        size_t number = strtoul(sqlite3_bind_parameter_name(prepared, index) + 1, NULL, 10);
        if (bind_value(prepared, index, oa_value_at(parameters, number - 1)) != SQLITE_OK)
            return false;
    }
    return true;
}

static oa_value *read_column(sqlite3_stmt *prepared, int column) {
    switch (sqlite3_column_type(prepared, column)) {
    case SQLITE_NULL: return oa_value_new_null();
    case SQLITE_INTEGER: return oa_value_new_int(sqlite3_column_int64(prepared, column));
    case SQLITE_FLOAT: return oa_value_new_float(sqlite3_column_double(prepared, column));
    default: break;
    }
    const char *text = (const char *)sqlite3_column_text(prepared, column);
    return text ? oa_value_new_text(text, (size_t)sqlite3_column_bytes(prepared, column)) : NULL;
}

static oa_status read_rows(sqlite3 *db, sqlite3_stmt *prepared, oa_value **rows, oa_error **err) {
    int code = SQLITE_OK;
    while ((code = sqlite3_step(prepared)) == SQLITE_ROW) {
        OA_AUTO(oa_value) row = NULL;
        for (int column = 0; column < sqlite3_column_count(prepared); column++)
            OA_TRY(oa_value_append_take(&row, OA_TEMP(read_column(prepared, column)), err));
        OA_TRY(oa_value_append_take(rows, &row, err));
    }
    return code == SQLITE_DONE ? OA_OK : fail(db, err);
}

static oa_status run(void *data, const oa__statement *statement, const oa_value *parameters,
                     oa_value **rows, oa_error **err) {
    connection *c = data;
    sqlite3_stmt **prepared = &c->prepared[oa__statement_slot(c->statements, statement)];
    if (!*prepared && sqlite3_prepare_v3(c->db, statement->text, -1, SQLITE_PREPARE_PERSISTENT,
                                         prepared, NULL) != SQLITE_OK)
        return fail(c->db, err);
    oa_status status =
        bind_all(*prepared, parameters) ? read_rows(c->db, *prepared, rows, err) : fail(c->db, err);
    sqlite3_reset(*prepared);
    sqlite3_clear_bindings(*prepared);
    return status;
}

static oa_status begin(void *data, oa_error **err) {
    static const oa__statement BEGIN = {"BEGIN IMMEDIATE"};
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
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(run(data, &TABLES, NULL, &rows, err));
    const oa_value *has_format = oa_value_at(oa_value_at(rows, 0), 0);
    if (oa_value_kind(has_format) == OA_KIND_NULL)
        return OA_OK;
    if (!oa_value_int(has_format))
        return oa_fail(err, OA_ERR_INVALID, "it is the database of some other program");
    OA_TRY(run(data, &FORMAT, NULL, &rows, err));
    *format = oa_value_int(oa_value_at(oa_value_at(rows, 1), 0));
    return OA_OK;
}

static oa_status set_up(void *data, bool create_tables, oa_error **err) {
    static const char SCHEMA[] = "BEGIN IMMEDIATE;" OA__SQL_SCHEMA(
        "INTEGER PRIMARY KEY", "INTEGER PRIMARY KEY", "TEXT") "COMMIT";
    sqlite3 *db = ((connection *)data)->db;
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (!sqlite3_db_readonly(db, "main"))
        OA_TRY(execute(db, "PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL", err));
    return create_tables ? execute(db, SCHEMA, err) : OA_OK;
}

static void disconnect(void *data) {
    connection *c = data;
    for (size_t i = 0; i < OA__SQL_MAX_STATEMENTS; i++)
        sqlite3_finalize(c->prepared[i]);
    sqlite3_close(c->db);
    oa__free(c);
}

static const oa__sql_driver DRIVER = {read_format, set_up,    begin,      run,
                                      commit,      roll_back, disconnect, .max_retry_pause_ms = 8};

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
    connection *c = OA__NEW(connection);
    OA_TRY(oa__made(c, err));
    if (sqlite3_open_v2(file, &c->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL)) {
        oa_status status = oa_error_wrap(err, fail(c->db, err), "store \"%s\"", path);
        disconnect(c);
        return status;
    }
    /* Until the format is known to be ours, not even closing may write to the file. */
    sqlite3_db_config(c->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return oa__sql_store_open(&DRIVER, c, path, options, out, err);
}
