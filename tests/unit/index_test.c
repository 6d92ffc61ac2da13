/* Indexes through the C API, on the memory store: what the command's tests cannot reach. */
#include "index/vectors.h"
#include "support/harness.h"

#include <openarmature/index.h>
#include <openarmature/sessions.h>
#include <openarmature/sys/retrieval_provider.h>

#include <pthread.h>
#include <stdlib.h>

enum {
    DIMENSIONS = 40, /* a vectorised block and a remainder */
    PASSAGES = 300
};

/* The vector of the text "N" is near all others, and depends on N alone. */
static oa_value *numbers_of(const char *text) {
    uint64_t bits = strtoull(text, NULL, 10) + 1;
    oa_value *numbers = NULL;
    for (size_t i = 0; i < DIMENSIONS; i++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        double number = (i == 0 ? 20 : 0) + (double)(bits >> 40) / (1 << 23) - 1;
        if (oa_value_append_take(&numbers, OA_TEMP(oa_value_new_float(number)), NULL))
            return oa_value_free(numbers), NULL;
    }
    return numbers;
}

static oa_status embed(const oa_value *request, const oa_cancel *cancel, void *data, oa_value **out,
                       oa_error **err) {
    const oa_value *texts = oa_value_get(request, "input");
    OA_AUTO(oa_value) vectors = NULL;
    for (size_t i = 0; i < oa_value_count(texts); i++)
        OA_TRY(oa_value_append_take(
            &vectors, OA_TEMP(numbers_of(oa_value_string(oa_value_at(texts, i)))), err));
    return oa_value_set(out, "vectors", vectors, err);
}

static oa_status open_index(oa_store *store, oa_index **out, oa_error **err) {
    OA_AUTO(oa_embedder) embedder = NULL;
    OA_TRY(oa_embedder_new(&(oa_retrieval_provider){"test", "m", embed}, &embedder, err));
    return oa_index_open(&(oa_index_options){"notes", store, embedder, .directory = temp_folder(),
                                             .allow_empty = OA_ON},
                         out, err);
}

static oa_status remember(oa_index *index, int number, const char *key, const oa_value *metadata,
                          oa_error **err) {
    char digits[16];
    (void)snprintf(digits, sizeof digits, "%d", number);
    OA_AUTO(oa_value) text = oa_value_new_string(digits);
    return oa_index_remember(index, &(oa_remember_request){text, .key = key, .metadata = metadata},
                             err);
}

static double similarity(const char *left, const char *right) {
    OA_AUTO(oa_value) first_numbers = numbers_of(left);
    OA_AUTO(oa_value) second_numbers = numbers_of(right);
    OA_AUTO(oa_value) first = oa__vector_from_list(first_numbers);
    OA_AUTO(oa_value) second = oa__vector_from_list(second_numbers);
    return oa__vector_similarity(first, second);
}

static void the_order_is_that_of_exact_search(void **state) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_index) index = NULL;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    assert_ok(open_index(store, &index, ERR));
    OA__BUFFER(pages);
    for (int i = 0; i < PASSAGES; i++)
        oa__buffer_format(&pages, "%d\f", i);
    OA_AUTO(oa_value) paths = oa_value_pack("[s]", temp_file("a.txt", pages.bytes));
    OA_AUTO(oa_value) report = NULL;
    assert_ok(oa_index_update(index, &(oa_index_update_request){paths}, &report, ERR));
    OA_AUTO(oa_value) query = oa_value_new_string("9000");
    OA_AUTO(oa_value) results = NULL;
    assert_ok(oa_index_search(index, &(oa_search_request){query, 10}, &results, ERR));
    size_t nearer[10] = {0};
    for (size_t rank = 0; rank < 10; rank++) {
        double own =
            similarity("9000", oa_value_string(oa_value_get(oa_value_at(results, rank), "text")));
        for (const char *page = pages.bytes; *page; page = strchr(page, '\f') + 1)
            nearer[rank] += similarity("9000", page) > own;
        assert_int_equal(nearer[rank], rank);
    }
}

static size_t count_found(oa_index *index, const oa_value *metadata) {
    OA_AUTO(oa_value) query = oa_value_new_string("1");
    OA_AUTO(oa_value) results = NULL;
    oa_search_request request = {query, 100, .metadata = metadata};
    return oa_index_search(index, &request, &results, NULL) ? SIZE_MAX : oa_value_count(results);
}

static void a_key_replaces_and_erasing_shows_at_once(void **state) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_index) index = NULL;
    OA_AUTO(oa_value) ada = json("{'tenant': 40, 'user': 'ada'}");
    OA_AUTO(oa_value) bob = json("{'tenant': '40', 'user': 'bob'}");
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    assert_ok(open_index(store, &index, ERR));
    assert_ok(remember(index, 1, "colour", ada, ERR));
    assert_ok(remember(index, 2, NULL, ada, ERR));
    assert_int_equal(count_found(index, bob), 2);
    assert_ok(remember(index, 3, "colour", ada, ERR));
    assert_ok(remember(index, 2, NULL, bob, ERR));
    assert_int_equal(count_found(index, bob), 2);
    assert_int_equal(count_found(index, NULL), 0);
    OA_AUTO(oa_value) receipt = NULL;
    assert_ok(oa_store_erase(store, &(oa_erase_options){ada}, &receipt, ERR));
    assert_json(oa_value_get(receipt, "memories"), "2");
    assert_int_equal(count_found(index, bob), 1);
}

/* Gives NULL if each search found just what this thread's tenants had remembered. */
static void *remember_and_search(void *index) {
    static _Atomic int tenants;
    for (int round = 0; round < 20; round++) {
        OA_AUTO(oa_value) metadata = oa_value_pack("{s:i}", "tenant", tenants++);
        for (int i = 0; i < 2; i++)
            if (remember(index, i, NULL, metadata, NULL) ||
                count_found(index, metadata) != (size_t)i + 1)
                return index;
    }
    return NULL;
}

static void threads_share_it_with_more_tenants_than_it_caches(void **state) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_index) index = NULL;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    assert_ok(open_index(store, &index, ERR));
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, remember_and_search, index), 0);
    for (size_t i = 0; i < 4; i++) {
        void *failed = NULL;
        pthread_join(threads[i], &failed);
        assert_null(failed);
    }
}

static oa_status update_remember_and_search(void *paths, oa_error **err) {
    pause_allocation_faults();
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_embedder) embedder = NULL;
    OA_AUTO(oa_value) config = json("{'dimensions': 2}");
    OA_AUTO(oa_value) text = oa_value_new_string("cat");
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    assert_ok(oa_embedder_open(&(oa_provider_options){"scripted"}, &embedder, ERR));
    resume_allocation_faults();
    OA_AUTO(oa_index) index = NULL;
    OA_AUTO(oa_value) report = NULL;
    OA_AUTO(oa_value) results = NULL;
    OA_TRY(oa_index_open(&(oa_index_options){"a", store, embedder, config}, &index, err));
    OA_TRY(oa_index_update(index, &(oa_index_update_request){paths}, &report, err));
    OA_TRY(oa_index_remember(index, &(oa_remember_request){text}, err));
    OA_TRY(oa_index_search(index, &(oa_search_request){text}, &results, err));
    assert_int_equal(oa_value_count(results), 2);
    return OA_OK;
}

static void running_out_of_memory_is_an_error(void **state) {
    OA_AUTO(oa_value) paths = oa_value_pack("[s]", temp_file("a.txt", "cat"));
    sweep_allocations(update_remember_and_search, paths);
}

int main(void) {
    return RUN_TESTS(TEST(the_order_is_that_of_exact_search),
                     TEST(a_key_replaces_and_erasing_shows_at_once),
                     TEST(threads_share_it_with_more_tenants_than_it_caches),
                     TEST(running_out_of_memory_is_an_error));
}
