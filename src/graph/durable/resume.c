/* Turns a stored record into a place to go on from: checks it, migrates its states, and takes in a
 * signal. admit.c calls it for every resume and fork. It assumes nothing of the record, which may
 * come from any store. */
#include "graph/durable/resume.h"

#include "base/error.h"
#include "graph/calls/labels.h"
#include "graph/durable/levels.h"
#include "graph/durable/record.h"
#include "graph/durable/waits.h"

void oa__resume_point_clear(oa__resume_point *point) {
    oa_value_free(point->frames);
    oa_value_free(point->states);
    oa_value_free(point->signal);
    oa_value_free(point->fan_outs);
    oa_value_free(point->answers);
}

/* Gives a failure the category under which resuming refuses it. */
static oa_status refuse(oa_status status, const char *category, const char *what, oa_error **err) {
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status;
    OA_AUTO(oa_error) cause = OA_MOVE(*err);
    oa_error_options options = {.cause = cause, .fields = oa_error_fields(cause)};
    return oa__fail_as(err, category, &options, "%s: %s", what, oa_error_summary(cause));
}

/* An evaluation's run may be a copy of a real one. Approving it would do the real thing twice. */
static oa_status check_may_continue(const oa_value *record, const oa_invoke_options *options,
                                    oa_error **err) {
    if (!oa__is_evaluation_run(record) || oa_value_get(options->labels, OA__LABEL_SAMPLE))
        return OA_OK;
    return oa__fail_as(err,
                       oa__brings_answers(options) ? "suspension_record_invalid"
                                                   : "checkpoint_record_invalid",
                       NULL,
                       "run \"%.200s\" is an evaluation's, and only `oa eval` continues it: give "
                       "that --approve TOOL or --retry-failed, or fork the run",
                       options->resume);
}

static oa_status refuse_damage(oa_status status, oa_error **err) {
    return refuse(status, "checkpoint_record_invalid", "the saved run is damaged", err);
}

oa_status oa__resume_load(const oa_graph *graph, const oa_invoke_options *options,
                          oa_value **record, oa_error **err) {
    if (graph->checkpointer)
        OA_TRY(oa_store_load_run(graph->checkpointer, options->resume, record, err));
    if (!*record) {
        oa_error_options absent = {.category = oa__brings_answers(options)
                                                   ? "suspension_record_invalid"
                                                   : "checkpoint_not_found"};
        return oa_fail_with(err, OA_ERR_NOT_FOUND, &absent, "there is no run \"%.200s\"%s",
                            options->resume,
                            graph->checkpointer ? " in the store" : ": the graph has no store");
    }
    OA_TRY(refuse_damage(oa__record_check(*record, err), err));
    return check_may_continue(*record, options, err);
}

/* A record without frames goes on after its last completed position. */
static oa_status infer_frames(const oa_graph *graph, const oa_value *record, oa_value **frames,
                              oa_error **err) {
    const oa_value *positions = oa_value_get(record, "completed_positions");
    const oa_value *last = oa_value_at(positions, oa_value_count(positions) - 1);
    const oa_value *enclosing = oa_value_get(last, "namespace");
    for (size_t i = 0; i <= oa_value_count(enclosing); i++) {
        const oa_value *node = oa_value_at(enclosing, i);
        bool after = !node && last;
        if (!node)
            node = last ? oa_value_get(last, "node_name") : graph->entry->name;
        OA_TRY(oa_value_append_take(frames, OA_TEMP(oa__record_frame(node, after, 0)), err));
    }
    return OA_OK;
}

static oa_status fit(oa__levels *levels, const oa_graph *graph, const oa_value *record,
                     const oa_value *changes, oa_error **err) {
    if (changes) {
        OA_TRY(oa__levels_change(levels, graph, changes, err));
        return refuse(oa__levels_fit(levels, graph, err), "state_validation_error",
                      "the fork's state does not fit the graph", err);
    }
    const oa_value *fingerprint = oa_value_get(record, "fingerprint");
    bool changed = fingerprint &&
                   !oa_value_equal(fingerprint, oa_value_get(graph->description, "fingerprint"));
    return refuse(oa__levels_fit(levels, graph, err), "checkpoint_record_invalid",
                  changed ? "the graph has changed, and the saved run does not fit it"
                          : "the saved run does not fit the graph",
                  err);
}

oa_status oa__resume_point_read(oa__resume_point *point, const oa_graph *graph,
                                const oa_value *record, const oa_value *changes,
                                const oa_value *answers, size_t *migrations_run, oa_error **err) {
    const oa_value *frames = oa_value_get(record, "frames");
    if (oa_value_count(frames) > 0)
        point->frames = oa_value_ref(frames);
    else
        OA_TRY(infer_frames(graph, record, &point->frames, err));
    const oa_value *signal = oa_value_get(record, "signal");
    point->signal = oa_value_kind(signal) == OA_KIND_NULL ? NULL : oa_value_ref(signal);

    __attribute__((cleanup(oa__levels_clear))) oa__levels levels = {.files = point->files};
    OA_TRY(refuse_damage(oa__levels_read(&levels, record, point->frames, err), err));
    OA_TRY(oa__migrations_run(&graph->migrations, oa_value_get(record, "schema_version"),
                              graph->schema_version, levels.items, levels.count, migrations_run,
                              err));
    OA_TRY(fit(&levels, graph, record, changes, err));
    point->answers = oa_value_ref(answers);
    if (answers)
        OA_TRY(refuse(oa__levels_answer(&levels, &point->answers, &point->signal, err),
                      "suspension_resume_payload_invalid", "the signal does not fit", err));
    return oa__levels_write(&levels, point, err);
}

oa_status oa_graph_check_record(const oa_graph *graph, const oa_value *record, oa_error **err) {
    __attribute__((cleanup(oa__resume_point_clear))) oa__resume_point point = {0};
    OA_AUTO(oa_error) error = NULL;
    size_t migrations_run = 0;
    if (refuse_damage(oa__record_check(record, &error), &error) ||
        oa__resume_point_read(&point, graph, record, NULL, NULL, &migrations_run, &error))
        return oa__fail_again(err, error);
    return OA_OK;
}

oa_status oa__resume_point_write(const oa__resume_point *point, oa_value **record, oa_error **err) {
    OA_TRY(oa__record_set_place(record, point->frames, point->states, err));
    OA_TRY(oa__record_set_fan_outs(record, point->fan_outs, err));
    OA_TRY(oa__record_set_answers(record, point->answers, err));
    return oa__record_set_signal(record, point->signal, err);
}
