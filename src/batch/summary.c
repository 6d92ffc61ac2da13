/* Builds the summary that oa_batch_run() gives, with the estimate of a dry run. execute.c calls it
 * with counts that cover every row. */
#include "batch/batch.h"

#include "base/memory.h"
#include "base/value/builders.h"
#include "provider/limiter.h"

/* For an estimate before any row has run. */
enum {
    BYTES_PER_TOKEN = 4,
    GUESSED_PROMPT_TOKENS = 200,
    GUESSED_REPLY_TOKENS = 200
};

#define TOKENS_PER_PRICE 1e6

static double price_factor(const oa_batch *batch, const oa_value *model, const oa_value *price) {
    const oa__waves *waves = batch->waves;
    const oa_value *factor = oa_value_get(price, "batch");
    for (size_t i = 0; waves && waves->submits && i < waves->route_count; i++)
        if (oa__value_is(model, waves->routes[i].name))
            return factor ? oa_value_float(factor) : OA__BATCH_PRICE_FACTOR;
    return 1;
}

/* Assumes that each model is called once for each row. */
static oa_status guess(const oa_batch *batch, oa_value **out, oa_error **err) {
    const oa_value *models = oa_value_get(oa_pipeline_describe(batch->pipeline), "models");
    double rows = (double)batch->before.due;
    double input = batch->before.due_bytes / BYTES_PER_TOKEN + rows * GUESSED_PROMPT_TOKENS;
    double output = rows * GUESSED_REPLY_TOKENS;
    OA_AUTO(oa_value) guesses = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(models); i++) {
        const oa_value *price = oa_value_get(oa_value_at(models, i), "price");
        double cost = (input * oa_value_float(oa_value_get(price, "input")) +
                       output * oa_value_float(oa_value_get(price, "output"))) /
                      TOKENS_PER_PRICE;
        cost *= price_factor(batch, oa_value_key_at(models, i), price);
        OA_AUTO(oa_value) model = oa_value_pack(
            "{s:f, s:f, s:t}", "input_tokens", input, "output_tokens", output, "cost",
            oa_value_count(price) > 0 ? oa_value_new_float(cost) : oa_value_new_null());
        OA_TRY(oa_value_put(&guesses, oa_value_key_at(models, i), model, err));
    }
    *out = oa_value_pack("{s:I, s:i, s:i, s:v}", "rows", batch->before.due, "prompt_tokens",
                         GUESSED_PROMPT_TOKENS, "reply_tokens", GUESSED_REPLY_TOKENS, "models",
                         guesses);
    return oa__made(*out, err);
}

static oa_status estimate(const oa_batch *batch, oa_value **out, oa_error **err) {
    const oa__batch_counts *counts = &batch->before;
    if (counts->completed_cost <= 0)
        return guess(batch, out, err);
    double mean = counts->completed_cost / (double)counts->rows[OA__ROW_COMPLETED];
    *out = oa_value_pack("{s:I, s:f}", "rows", counts->due, "cost", mean * (double)counts->due);
    return oa__made(*out, err);
}

/* What the next execution would start from or, if the store does not answer, the runs' own cost. */
static double spent_by_now(const oa_batch *batch, const oa__batch_counts *counts) {
    if (batch->is_dry_run)
        return batch->spent_before;
    double spent = 0;
    return oa__spend_by_now(&batch->saved, counts->cost, &spent, NULL) == OA_OK ? spent
                                                                                : counts->cost;
}

oa_status oa__batch_summarize(const oa_batch *batch, const oa__batch_counts *counts, oa_value **out,
                              oa_error **err) {
    OA_AUTO(oa_value) estimated = NULL;
    if (batch->is_dry_run)
        OA_TRY(estimate(batch, &estimated, err));
    /* clang-format off */
    *out = oa_value_pack("{s:s, s:b, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:v, s:v, s:v, s:s, s:f, s:t, s:v?}",
        "id", batch->saved.id,
        "written", !batch->is_dry_run,
        "rows", batch->index.rows + counts->unchecked,
        "completed", counts->rows[OA__ROW_COMPLETED],
        "failed", counts->rows[OA__ROW_FAILED],
        "suspended", counts->rows[OA__ROW_SUSPENDED],
        "pending", counts->rows[OA__ROW_PENDING],
        "invalid", counts->invalid,
        "scripted", counts->scripted,
        "outdated", counts->outdated,
        "change", oa_value_get(batch->saved.entry, "change"),
        "failures", counts->failures ? counts->failures : oa_value_new_map(),
        "first_suspended", counts->suspended,
        "paused", oa__pause_name(batch->pause),
        "spent", spent_by_now(batch, counts),
        "budget", batch->spend ? oa_value_new_float(batch->budget_limit) : oa_value_new_null(),
        "estimate", estimated);
    /* clang-format on */
    if (batch->waves && batch->waves->open > 0)
        oa__map_put(out, "submitted",
                    oa_value_pack("{s:I, s:f}", "calls", batch->waves->open_calls, "estimate",
                                  batch->waves->open_estimate));
    return oa__made(*out, err);
}
