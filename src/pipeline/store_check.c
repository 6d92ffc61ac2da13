/* Tries a pipeline against each unfinished run and each session that it has in a store, and runs no
 * node. Hosts and `oa check --store` call it. It only reads, and passes over whatever another
 * process removes meanwhile. */
#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "graph/durable/session.h"

#include <openarmature/pipeline.h>

typedef struct survey {
    const oa_graph *graph;
    const oa_value *description;
    oa_store *store;
    oa_summary_fn visit;
    void *data;
} survey;

/* `key` is that of the id in the store's summary. `problem` may be NULL. */
static oa_status report(const survey *self, const oa_value *summary, const char *key,
                        const oa_error *problem, oa_error **err) {
    if (problem && oa_error_status(problem) == OA_ERR_NOMEM)
        return oa__nomem(err);
    OA_AUTO(oa_value) finding =
        oa_value_pack("{s:v, s:s?}", key, oa_value_get(summary, key), "problem",
                      problem ? oa_error_summary(problem) : NULL);
    OA_TRY(oa__made(finding, err));
    return self->visit(finding, self->data, err);
}

static oa_status check_run(const oa_value *summary, void *data, oa_error **err) {
    const survey *self = data;
    const char *id = oa_value_string(oa_value_get(summary, "run_id"));
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_run(self->store, id, &record, err));
    if (!record)
        return OA_OK;
    OA_AUTO(oa_error) problem = NULL;
    oa_status status = oa_graph_check_record(self->graph, record, &problem);
    return report(self, summary, "run_id", status ? problem : NULL, err);
}

/* A session without an owner goes to the first pipeline that opens it, which may be this one. */
static oa_status check_session(const oa_value *summary, void *data, oa_error **err) {
    const survey *self = data;
    const char *id = oa_value_string(oa_value_get(summary, "session_id"));
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_session(self->store, id, &record, err));
    const oa_value *name = oa__field(oa_value_get(record, "owner"), "name");
    if (!record || (name && !oa_value_equal(name, oa_value_get(self->description, "sessions"))))
        return OA_OK;
    OA_AUTO(oa_error) problem = NULL;
    oa_status status = oa__session_check(self->graph, record, &problem);
    return report(self, summary, "session_id", status ? problem : NULL, err);
}

oa_status oa_pipeline_check_store(const oa_pipeline *pipeline, oa_store *store, oa_summary_fn visit,
                                  void *data, oa_error **err) {
    static const char *const unfinished[] = {"suspended", "cancelled", "running"};
    survey self = {oa_pipeline_graph(pipeline), oa_pipeline_describe(pipeline), store, visit, data};
    for (size_t i = 0; i < OA__COUNT(unfinished); i++) {
        oa_run_filter filter = {.status = unfinished[i],
                                .graph = oa_value_string(oa_value_get(self.description, "name"))};
        OA_TRY(oa_store_list(store, &filter, check_run, &self, err));
    }
    return oa_store_list_sessions(store, NULL, check_session, &self, err);
}
