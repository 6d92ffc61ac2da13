/* Counting the passages that have a word, which each database does in its own way. */
#include "store/passages/passages.h"
#include "store/passages/schema.h"
#include "store/sql.h"
#include "support/stores.h"

/* Removals leave gaps between ids, so those of shard 2 lie far apart. */
static oa_status add_words(oa__sql_store *store, void *unused, oa_error **err) {
    static const int64_t offsets[] = {-1, 0, 8191, 8192, 9000000, OA__SHARD_IDS - 1, OA__SHARD_IDS};
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++) {
        int64_t id = 2 * OA__SHARD_IDS + offsets[i];
        oa_value *row =
            oa_value_pack("[I, s, I]", id, i % 2 ? "cat dog " : "cat ", id / OA__SHARD_IDS);
        OA_TRY(oa__sql_run(store, &store->driver->words->insert, row, NULL, err));
    }
    return OA_OK;
}

static int64_t count(oa__passage_store *store, int64_t shard, const char *text, int64_t limit) {
    OA_AUTO(oa_value) words = oa_value_new_string(text);
    int64_t found = -1;
    assert_ok(oa__words_count(store, shard, words, limit, &found, ERR));
    return found;
}

static void a_count_covers_its_own_shard_up_to_the_limit(void **state) {
    OA_AUTO(oa_store) store = new_store();
    oa__passage_store *passages = NULL;
    assert_ok(oa__passage_store_of(store, &passages, ERR));
    assert_ok(oa__sql_write(passages, add_words, NULL, ERR));
    assert_int_equal(count(passages, 2, "cat ", 100), 5);
    assert_int_equal(count(passages, 2, "cat ", 4), 4);
    assert_int_equal(count(passages, 2, "dog ", 100), 3);
    assert_int_equal(count(passages, 2, "cat dog ", 100), 3);
    assert_int_equal(count(passages, 2, "the ", 100), 0);
    assert_int_equal(count(passages, 0, "cat ", 100), 0);
}

int main(void) {
    return RUN_STORE_TESTS(SQLITE_STORE, POSTGRES_STORE,
                           TEST(a_count_covers_its_own_shard_up_to_the_limit));
}
