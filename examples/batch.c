/* Sorts a spreadsheet of tickets through the library, as the README does with `oa batch`. Run it
 * again to continue after any interruption. In a copy of the folder tickets/:
 *
 *     cc ../batch.c $(pkg-config --cflags --libs openarmature) && ./a.out
 *     oa runs --where tenant=acme
 */
#include <openarmature/openarmature.h>

static void show(oa_batch_event event, const oa_value *facts, const oa_error *error, void *data) {
    (void)facts, (void)data;
    if (event == OA_BATCH_FAILURE)
        oa_error_print(error, stderr);
}

static oa_status sort_tickets(oa_value **summary, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(oa_store_open(".oa/store.db", NULL, &store, err)); /* where `oa` looks by default */
    OA_AUTO(oa_value) tenant = oa_value_pack("{s:s}", "tenant", "Tenant");
    oa_batch_options options = {.pipeline = &(oa_pipeline_options){.store = store},
                                .metadata_columns = tenant,
                                .budget = 1.00,
                                .on_event = show};
    OA_AUTO(oa_batch) batch = NULL;
    OA_TRY(oa_batch_open("pipeline.yaml", "tickets.csv", "sorted.csv", &options, &batch, err));
    return oa_batch_run(batch, summary, err);
}

int main(void) {
    OA_AUTO(oa_error) err = NULL;
    OA_AUTO(oa_value) summary = NULL;
    if (sort_tickets(&summary, &err) != OA_OK) {
        oa_error_print(err, stderr);
        return 1;
    }
    long long rows = oa_value_int(oa_value_get(summary, "rows"));
    long long completed = oa_value_int(oa_value_get(summary, "completed"));
    printf("%lld of %lld rows completed. Results are in sorted.csv.\n", completed, rows);
    return completed < rows;
}
