/* Describes a finished run as its checks see it, from its record and its calls. scoring.c calls it.
 * A cached reply counts with the tokens, cost and time of the call that it repeats, or the second
 * evaluation of anything would find it free and instant. */
#include "base/value/builders.h"
#include "eval/evaluation.h"
#include "eval/results.h"
#include "graph/build/definition.h"
#include "graph/durable/record.h"

#include <math.h>

#define MS_PER_S 1000.0
#define TOKENS_PER_PRICE 1e6

typedef struct tally {
    const oa_value *models; /* as oa_pipeline_describe() has them */
    oa_value *usage;
    oa_value *tool_calls, *tools;
    int64_t model_calls;
    bool repeats_unpriced; /* some cached call has no known cost */
    bool counts_all;       /* the time of every call, and not only what was saved */
    oa_value *task_ms;     /* the time of the calls in each fan-out instance or branch */
    double serial_ms;
} tally;

static void tally_clear(tally *self) {
    oa_value_free(self->usage);
    oa_value_free(self->tool_calls);
    oa_value_free(self->tools);
    oa_value_free(self->task_ms);
}

static oa_status add_time(tally *self, const oa_value *instances, double ms, oa_error **err) {
    if (!instances) {
        self->serial_ms += ms;
        return OA_OK;
    }
    OA_AUTO(oa_value) task = oa__json_text(instances, 0);
    OA_TRY(oa__made(task, err));
    OA_AUTO(oa_value) sum =
        oa_value_new_float(oa_value_float(oa_value_find(self->task_ms, task)) + ms);
    return oa_value_put(&self->task_ms, task, sum, err);
}

/* A model may have been given its price since the call that is repeated. */
static oa_status add_original(tally *self, const oa_value *name, const oa_value *original,
                              oa_error **err) {
    OA_AUTO(oa_value) usage = oa_value_ref(original);
    for (size_t i = 0; !oa__field(usage, "cost") && i < oa_value_count(self->models); i++) {
        const oa_value *model = oa_value_at(self->models, i);
        const oa_value *price = oa__field(model, "price");
        if (!price || !oa__field(usage, "input_tokens") ||
            !oa_value_equal(oa_value_get(model, "model"), name))
            continue;
        double cost = oa_value_float(oa_value_get(usage, "input_tokens")) *
                          oa_value_float(oa_value_get(price, "input")) +
                      oa_value_float(oa_value_get(usage, "output_tokens")) *
                          oa_value_float(oa_value_get(price, "output"));
        OA_TRY(oa_value_set_take(&usage, "cost",
                                 OA_TEMP(oa_value_new_float(cost / TOKENS_PER_PRICE)), err));
    }
    self->repeats_unpriced |= !oa__field(usage, "cost");
    return oa__usage_sum(&self->usage, usage, err);
}

static oa_status count_call(const oa_value *call, void *data, oa_error **err) {
    tally *self = data;
    const oa_value *original = oa_value_get(call, "original");
    if (original && !oa__field_is(call, "kind", "tool"))
        OA_TRY(add_original(self, oa_value_get(call, "name"), original, err));
    if (original || self->counts_all)
        OA_TRY(add_time(self, oa_value_get(call, "instances"),
                        oa_value_float(oa_value_get(original ? original : call, "ms")), err));
    if (!oa__field_is(call, "kind", "tool")) {
        self->model_calls++;
        return OA_OK;
    }
    oa_value *shown =
        oa_value_pack("{s:v, s:v, s:v, s:v}", "name", oa_value_get(call, "name"), "arguments",
                      oa_value_get(call, "request"), "result", oa_value_get(call, "reply"), "error",
                      oa_value_get(oa_value_get(call, "error"), "summary"));
    OA_TRY(oa_value_append_take(&self->tool_calls, &shown, err));
    return oa_value_append(&self->tools, oa_value_get(call, "name"), err);
}

/* Instances are taken to overlap, so the slowest counts. */
static double seconds_of(const tally *self, const oa_value *record) {
    double slowest_ms = 0;
    for (size_t i = 0; i < oa_value_count(self->task_ms); i++)
        slowest_ms = fmax(slowest_ms, oa_value_float(oa_value_at(self->task_ms, i)));
    double elapsed = self->counts_all ? 0
                                      : oa_value_float(oa_value_get(record, "last_saved_at")) -
                                            oa_value_float(oa_value_get(record, "started_at"));
    return round(fmax(0, elapsed) * MS_PER_S + self->serial_ms + slowest_ms) / MS_PER_S;
}

oa_status oa__subject_describe(const oa__evaluation *self, const oa_value *columns,
                               const oa_value *record, const oa_value *result, oa_value **out,
                               oa_error **err) {
    const oa_value *run_id = oa_value_get(record, "run_id");
    bool has_calls = oa_pipeline_graph(self->pipeline)->calls.record != OA_OFF;
    /* The clock of a run that was continued also ran while it waited. */
    __attribute__((cleanup(tally_clear)))
    tally calls = {.models = oa_value_get(oa_pipeline_describe(self->pipeline), "models"),
                   .tool_calls = oa_value_new_list(),
                   .tools = oa_value_new_list(),
                   .counts_all = has_calls && oa__record_epoch(record) > 1};
    OA_TRY(oa__usage_sum(&calls.usage, oa_value_get(record, "usage"), err));
    OA_TRY(
        oa_store_list_calls(self->loading.store, oa_value_string(run_id), count_call, &calls, err));
    /* That the cache charged nothing does not make a model without a price free. */
    if (calls.repeats_unpriced && oa_value_float(oa_value_get(calls.usage, "cost")) == 0)
        OA_TRY(oa_value_set(&calls.usage, "cost", oa_value_new_null(), err));
    OA_AUTO(oa_value) run =
        oa_value_pack("{s:v, s:v, s:v, s:v, s:f}", "id", run_id, "status",
                      oa_value_get(result, "status"), "signal", oa_value_get(result, "signal"),
                      "usage", calls.usage, "seconds", seconds_of(&calls, record));
    /* Without a record these are unknown, and a check that reads them must not pass. */
    if (has_calls) {
        oa__map_put_ref(&run, "tools", calls.tools);
        oa__map_put_ref(&run, "tool_calls", calls.tool_calls);
        oa__map_put(&run, "model_calls", oa_value_new_int(calls.model_calls));
    }
    *out = oa_value_pack("{s:v, s:v, s:t, s:v}", "state", oa__record_outermost_state(record),
                         OA__CASE_NAME, columns, OA__RUN_NAME, OA_MOVE(run), OA__META_NAME,
                         oa_value_get(record, "metadata"));
    return oa__made(*out, err);
}
