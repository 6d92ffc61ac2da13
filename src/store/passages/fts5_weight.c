/* The SQL function oa_weight(), by which words.c ranks SQLite's matches. sqlite.c adds it to each
 * connection. It is BM25 without the words' rarity, for which FTS5's own bm25() would read every
 * tenant's passages that have them. */
#include "store/passages/schema.h"

#include <sqlite3.h>

/* BM25's usual parameters: how soon repeats of a word stop counting, and how much length does. */
#define SATURATION 1.2
#define LENGTH_SHARE 0.75

static void weigh(const Fts5ExtensionApi *api, Fts5Context *match, sqlite3_context *result,
                  int count, sqlite3_value **arguments) {
    (void)count, (void)arguments;
    sqlite3_int64 rows = 0;
    sqlite3_int64 all_words = 0;
    int words = 0;
    int repeats = 0;
    int code = api->xRowCount(match, &rows);
    code = code ? code : api->xColumnTotalSize(match, 0, &all_words);
    code = code ? code : api->xColumnSize(match, 0, &words);
    code = code ? code : api->xInstCount(match, &repeats);
    if (code) {
        sqlite3_result_error_code(result, code);
        return;
    }
    double length = (double)words * (double)rows / (double)all_words;
    sqlite3_result_double(
        result, repeats / (repeats + SATURATION * (1 - LENGTH_SHARE + LENGTH_SHARE * length)));
}

int oa__sqlite_add_weight(sqlite3 *db) {
    fts5_api *api = NULL;
    sqlite3_stmt *asking = NULL;
    int code = sqlite3_prepare_v2(db, "SELECT fts5(?1)", -1, &asking, NULL);
    if (code != SQLITE_OK)
        return code;
    sqlite3_bind_pointer(asking, 1, (void *)&api, "fts5_api_ptr", NULL);
    sqlite3_step(asking);
    code = sqlite3_finalize(asking);
    return api ? api->xCreateFunction(api, "oa_weight", NULL, weigh, NULL) : code;
}
