/* Makes the events of a run's stream from its history, for follow.c, on a worker. They must equal
 * those that events.c makes as the run goes. The record has a step's last attempt and its tool
 * calls, and no tokens. */
#include "events.h"

#include <stdlib.h>
#include <string.h>

typedef struct step_row {
    const oa_value *step;
    int64_t number;
    int64_t ends_after; /* the highest number of the steps inside it, or else its own */
} step_row;

typedef struct event_list {
    const serve_server *server;
    oa_value *events;
} event_list;

static bool has_text(const oa_value *map, const char *key, const char *text) {
    return cli_text_at(map, key) && !strcmp(cli_text_at(map, key), text);
}

/* NULL if memory ran out. */
static oa_value *place_of(const oa_value *step, int64_t attempt) {
    const oa_value *place = oa_value_get(step, "place");
    const oa_value *instance = NULL;
    const oa_value *branch = NULL;
    OA_AUTO(oa_value) names = NULL;
    for (size_t i = 0; i <= oa_value_count(place); i++) {
        const oa_value *level = i < oa_value_count(place) ? oa_value_at(place, i) : step;
        if (oa_value_append(&names, oa_value_get(level, "node"), NULL) != OA_OK)
            return NULL;
        if (oa_value_get(level, "branch"))
            branch = oa_value_get(level, "branch");
        else if (oa_value_get(level, "index"))
            instance = oa_value_get(level, "index");
    }
    return oa_value_pack("{s:v, s:v, s:v, s:I, s:v?, s:v?}", "node", oa_value_get(step, "node"),
                         "namespace", names, "step", oa_value_get(step, "step"), "attempt_index",
                         attempt, "fan_out_index", instance, "branch_name", branch);
}

static int64_t last_attempt(const oa_value *step) {
    return cli_int_at(step, "attempts") > 0 ? cli_int_at(step, "attempts") - 1 : 0;
}

static oa_status add(event_list *list, const char *name, const oa_value *data, bool closes,
                     oa_error **err) {
    OA_TRY(cli_made(data, err));
    return oa_value_append_take(
        &list->events,
        OA_TEMP(oa_value_pack("{s:s, s:v, s:b}", "name", name, "data", data, "closes", closes)),
        err);
}

static oa_status add_call(event_list *list, const oa_value *step, const oa_value *call,
                          oa_error **err) {
    OA_AUTO(oa_value) data = place_of(step, cli_int_at(call, "attempt"));
    OA_AUTO(oa_value) tool = oa_value_pack("{s:v, s:v?}", "tool", oa_value_get(call, "name"),
                                           "tool_call_id", oa_value_get(call, "tool_call_id"));
    OA_TRY(cli_made(data ? tool : NULL, err));
    OA_TRY(oa_value_extend(&data, tool, err));
    OA_TRY(add(list, "tool_started", data, false, err));
    const oa_value *error = oa_value_get(call, "error");
    if (error) {
        const char *category = cli_text_at(error, "category");
        bool reveals = list->server->settings.reveal_error_message;
        oa_value *told = oa_value_pack("{s:s, s:v, s:v?}", "category",
                                       category ? category : cli_text_at(error, "status"),
                                       "message", oa_value_get(error, "summary"), "detail",
                                       reveals ? oa_value_get(error, "message") : NULL);
        OA_TRY(oa_value_set_take(&data, "error", &told, err));
    }
    return add(list, "tool_completed", data, false, err);
}

static oa_status add_ending(event_list *list, const oa_value *step, oa_error **err) {
    const oa_value *calls = oa_value_get(step, "calls");
    for (size_t i = 0; i < oa_value_count(calls); i++)
        if (has_text(oa_value_at(calls, i), "kind", "tool"))
            OA_TRY(add_call(list, step, oa_value_at(calls, i), err));
    if (has_text(step, "status", "unfinished"))
        return OA_OK;
    OA_AUTO(oa_value) data = place_of(step, last_attempt(step));
    const oa_value *error = oa_value_get(step, "error");
    if (data && error)
        OA_TRY(oa_value_set_take(
            &data, "error",
            OA_TEMP(oa_value_pack("{s:v, s:v}", "category", oa_value_get(error, "category"),
                                  "message", oa_value_get(error, "message"))),
            err));
    return add(list, has_text(step, "status", "suspended") ? "node_suspended" : "node_completed",
               data, true, err);
}

static bool is_inside(const oa_value *inner, const oa_value *step) {
    size_t depth = oa_value_count(oa_value_get(step, "place"));
    const oa_value *level = oa_value_at(oa_value_get(inner, "place"), depth);
    return level && oa_value_equal(oa_value_get(level, "node"), oa_value_get(step, "node"));
}

static int by_start(const void *left, const void *right) {
    const step_row *a = left;
    const step_row *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

static int by_end(const void *left, const void *right) {
    const step_row *a = left;
    const step_row *b = right;
    if (a->ends_after != b->ends_after)
        return a->ends_after < b->ends_after ? -1 : 1;
    return -by_start(a, b);
}

/* Tells an invocation's steps in the order of their numbers, each around those inside it, which
 * keeps a client's position short. The rows come as history.h orders them. `ends` is scratch. */
static oa_status add_steps(event_list *list, step_row *rows, step_row *ends, size_t count,
                           oa_error **err) {
    for (size_t i = 0; i < count; i++)
        for (size_t j = i;
             j-- > 0 && rows[j].number > rows[i].number && is_inside(rows[j].step, rows[i].step);)
            if (rows[j].number > rows[i].ends_after)
                rows[i].ends_after = rows[j].number;
    memcpy(ends, rows, count * sizeof *rows);
    qsort(rows, count, sizeof *rows, by_start);
    qsort(ends, count, sizeof *ends, by_end);
    for (size_t i = 0, started = 0; i < count; i++) {
        for (; started < count && rows[started].number <= ends[i].ends_after; started++) {
            const oa_value *step = rows[started].step;
            OA_AUTO(oa_value) data = place_of(step, last_attempt(step));
            OA_TRY(add(list, "node_started", data, false, err));
        }
        OA_TRY(add_ending(list, ends[i].step, err));
    }
    return OA_OK;
}

static oa_status add_invocations(event_list *list, const oa_value *history, step_row *rows,
                                 oa_error **err) {
    const oa_value *steps = oa_value_get(history, "steps");
    for (size_t i = 0; i < oa_value_count(steps);) {
        const oa_value *id = oa_value_get(oa_value_at(steps, i), "invocation_id");
        OA_AUTO(oa_value) accepted = oa_value_pack(
            "{s:v, s:v}", "run_id", oa_value_get(history, "run_id"), "invocation_id", id);
        OA_TRY(add(list, "accepted", accepted, false, err));
        size_t count = 0;
        do {
            const oa_value *step = oa_value_at(steps, i++);
            if (has_text(step, "kind", "step") && oa_value_get(step, "step"))
                rows[count++] =
                    (step_row){step, cli_int_at(step, "step"), cli_int_at(step, "step")};
        } while (oa_value_equal(oa_value_get(oa_value_at(steps, i), "invocation_id"), id) && id);
        OA_TRY(add_steps(list, rows, rows + count, count, err));
    }
    return OA_OK;
}

oa_status serve_stored_events(const serve_server *server, const oa_value *history, oa_value **out,
                              oa_error **err) {
    step_row *rows = calloc(oa_value_count(oa_value_get(history, "steps")) + 1, 2 * sizeof *rows);
    OA_TRY(cli_made(rows, err));
    event_list list = {server};
    oa_status status = add_invocations(&list, history, rows, err);
    free(rows);
    OA_AUTO(oa_value) events = list.events;
    *out = status == OA_OK ? OA_MOVE(events) : NULL;
    return status;
}
