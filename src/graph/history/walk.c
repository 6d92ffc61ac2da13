/* Turns a run's saves into its steps, for view.c and fork.c. It holds two records at a time, and
 * assumes nothing of them, since they may come from any store or release. */
#include "graph/history/walk.h"

#include "base/value/builders.h"
#include "graph/durable/record.h"
#include "graph/durable/store_handle.h"
#include "graph/history/change.h"

#include <math.h>

typedef struct walk {
    oa__past_step_fn visit;
    void *data;
    oa_value *previous;
    double began_at; /* when the outermost task came to its node, in seconds */
} walk;

static void walk_clear(walk *self) {
    oa_value_free(self->previous);
}

static double saved_at(const oa_value *save) {
    return oa_value_float(oa_value_get(save, "last_saved_at"));
}

/* These give NULL if memory ran out. */

static oa_value *list_at(const oa_value *map, const char *key) {
    const oa_value *list = oa_value_get(map, key);
    return oa_value_kind(list) == OA_KIND_LIST ? oa_value_ref(list) : oa_value_new_list();
}

static oa_value *states_of(const oa_value *save) {
    oa_value *states = list_at(save, "parent_states");
    oa__list_push(&states, oa_value_pack("v", oa_value_get(save, "state")));
    return states;
}

static oa_value *level_of(const oa_value *name, const void *unused) {
    (void)unused;
    return oa_value_pack("{s:v}", "node", name);
}

static oa_value *path_of(const oa_value *step) {
    const oa_value *place = oa_value_get(step, "place");
    oa_value *path = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(place); i++) {
        oa__list_push(&path, oa_value_pack("v", oa_value_get(oa_value_at(place, i), "node")));
        if (oa_value_get(oa_value_at(place, i), "index"))
            return path;
    }
    oa__list_push(&path, oa_value_pack("v", oa_value_get(step, "node")));
    return path;
}

static bool is_in_child(const oa_value *step) {
    const oa_value *place = oa_value_get(step, "place");
    for (size_t i = 0; i < oa_value_count(place); i++)
        if (oa_value_get(oa_value_at(place, i), "index"))
            return true;
    return false;
}

/* A step as it is shown: what every step has, and then `fields`, which is taken. */
static oa_value *shown_step(const oa_value *save, oa_value *fields) {
    OA_AUTO(oa_value) taken = fields;
    OA_AUTO(oa_value) step =
        oa_value_pack("{s:s, s:v?, s:v, s:[], s:s, s:v}", "kind", "step", "step",
                      oa_value_get(fields, "step"), "node", oa_value_get(fields, "node"), "place",
                      "status", "completed", "invocation_id", oa_value_get(save, "invocation_id"));
    return taken && step && oa_value_extend(&step, taken, NULL) == OA_OK ? OA_MOVE(step) : NULL;
}

static oa_value *step_at(const oa_value *save, const oa_value *position) {
    oa_value *fields =
        oa_value_pack("{s:v, s:v, s:t, s:v?}", "step", oa_value_get(position, "step"), "node",
                      oa_value_get(position, "node_name"), "place",
                      oa__list_convert(oa_value_get(position, "namespace"), level_of, NULL),
                      "in_agent", oa_value_get(position, "in_agent"));
    int64_t attempt = oa_value_int(oa_value_get(position, "attempt_index"));
    if (attempt > 0 && attempt < INT64_MAX)
        oa__map_put(&fields, "attempts", oa_value_new_int(attempt + 1));
    return shown_step(save, fields);
}

/* `signal` is NULL for a start or a resume. `from` is the state that its change is told from. */
static oa_status tell_claim_item(walk *self, const oa_value *save, const oa_value *signal,
                                 const oa_value *from, oa_error **err) {
    const char *kind = !self->previous ? "start" : signal ? "signal" : "resume";
    OA_AUTO(oa_value) shown =
        oa_value_pack("{s:s, s:v, s:f, s:v?}", "kind", kind, "invocation_id",
                      oa_value_get(save, "invocation_id"), "at", saved_at(save), "signal", signal);
    OA_AUTO(oa_value) states = states_of(save);
    OA_TRY(oa__made(shown && states ? shown : NULL, err));
    OA_TRY(oa__change_describe(&shown, from, oa_value_get(save, "state"), err));
    oa__past_step step = {.shown = shown, .save = save, .earlier = save, .after = states};
    return self->visit(&step, self->data, err);
}

/* The start of the run, a resume, or an item for each wait that was ended. */
static oa_status tell_claim(walk *self, const oa_value *save, oa_error **err) {
    const oa_value *from = oa_value_get(self->previous, "state");
    if (oa__record_status(self->previous) != OA__RUN_SUSPENDED)
        return tell_claim_item(self, save, NULL, from, err);
    OA_AUTO(oa_value) answers = oa_value_ref(oa__field(save, "answers"));
    /* Release 1.0.0 kept only the signal itself. */
    if (!answers)
        answers =
            oa_value_pack("[{s:v, s:v}]", "signal_id",
                          oa_value_get(oa_value_get(self->previous, "suspension"), "signal_id"),
                          "answer", oa_value_get(save, "signal"));
    OA_TRY(oa__made(answers, err));
    for (size_t i = 0; i < oa_value_count(answers); i++)
        OA_TRY(tell_claim_item(self, save, oa_value_at(answers, i),
                               i == 0 ? from : oa_value_get(save, "state"), err));
    return OA_OK;
}

/* Whether both saves stand in the same round of the same subgraphs. */
static bool in_same_graph(const oa_value *left, const oa_value *right) {
    const oa_value *frames = oa_value_get(left, "frames");
    size_t count = oa_value_count(frames);
    return count > 0 && count == oa_value_count(oa_value_get(right, "frames")) &&
           oa__common_items(frames, oa_value_get(right, "frames")) + 1 >= count;
}

/* The states that the save's last step began from. */
static oa_value *states_before(const walk *self, const oa_value *save, bool has_position) {
    if (oa__field(save, "prior_states"))
        return list_at(save, "prior_states");
    if (self->previous && (!has_position || in_same_graph(self->previous, save)))
        return states_of(self->previous);
    return list_at(save, "parent_states");
}

static oa_status tell_step(const walk *self, oa__past_step step, oa_error **err) {
    OA_AUTO(oa_value) path = path_of(step.shown);
    OA_TRY(oa__made(step.shown ? path : NULL, err));
    step.path = path;
    step.earlier = self->previous ? self->previous : step.save;
    return self->visit(&step, self->data, err);
}

/* The path that `states_before()` speaks of. */
static oa_value *last_path(const oa_value *save, const oa_value *position) {
    if (position) {
        OA_AUTO(oa_value) step = step_at(save, position);
        return step ? path_of(step) : NULL;
    }
    const oa_value *recent = oa_value_get(save, "recent_steps");
    for (size_t i = oa_value_count(recent); i-- > 0;)
        if (!oa_value_get(oa_value_at(recent, i), "kind") || is_in_child(oa_value_at(recent, i)))
            return path_of(oa_value_at(recent, i));
    return oa_value_new_list();
}

static oa_status tell_recent_steps(walk *self, const oa_value *save, const oa_value *position,
                                   oa_error **err) {
    const oa_value *recent = oa__field(save, "recent_steps");
    /* A record that was loaded and saved again, or saved after one was held back, repeats some. */
    size_t told = oa__common_items(recent, oa_value_get(self->previous, "recent_steps"));
    if (oa_value_kind(recent) != OA_KIND_LIST || told == oa_value_count(recent))
        return OA_OK;
    OA_AUTO(oa_value) latest = last_path(save, position);
    OA_AUTO(oa_value) before = states_before(self, save, false);
    OA_TRY(oa__made(latest ? before : NULL, err));
    for (size_t i = told; i < oa_value_count(recent); i++) {
        const oa_value *noted = oa_value_at(recent, i);
        OA_AUTO(oa_value) shown = shown_step(save, oa_value_ref(noted));
        OA_AUTO(oa_value) path = path_of(noted);
        oa__map_drop(&shown, "round");
        OA_TRY(oa__made(path, err));
        bool leaves = !is_in_child(noted) && !oa_value_get(noted, "status");
        bool is_latest = oa_value_equal(path, latest) && !(leaves && position);
        OA_TRY(tell_step(self,
                         (oa__past_step){.shown = shown,
                                         .save = save,
                                         .leaves_path = leaves,
                                         .before = is_latest ? before : NULL},
                         err));
        if (!is_in_child(noted) && !position)
            self->began_at = saved_at(save);
    }
    return OA_OK;
}

/* Release 1.0.0 dropped old saves, so one of its records may add many positions at once. */
static oa_status tell_bare_position(const walk *self, const oa_value *save,
                                    const oa_value *position, oa_error **err) {
    OA_AUTO(oa_value) shown = step_at(save, position);
    oa__map_put(&shown, "unrecorded", oa_value_new_bool(true));
    return tell_step(
        self,
        (oa__past_step){
            .shown = shown, .save = save, .leaves_path = true, .before = oa_value_new_list()},
        err);
}

static oa_status tell_position(walk *self, const oa_value *save, const oa_value *position,
                               oa_error **err) {
    OA_AUTO(oa_value) shown = step_at(save, position);
    OA_AUTO(oa_value) before = states_before(self, save, true);
    OA_AUTO(oa_value) after = states_of(save);
    bool waits = oa__record_status(save) == OA__RUN_SUSPENDED;
    oa__map_put(&shown, "ms", oa_value_new_int(llround(1000 * (saved_at(save) - self->began_at))));
    if (waits) {
        oa__map_put(&shown, "status", oa_value_new_string("suspended"));
        oa__map_put(&shown, "signal", oa__record_awaited_signal(oa_value_get(save, "suspension")));
    }
    const oa_value *state = oa_value_at(before, oa_value_count(after) - 1);
    if (!state)
        oa__map_put(&shown, "unrecorded", oa_value_new_bool(true));
    OA_TRY(oa__made(shown && before ? after : NULL, err));
    if (state)
        OA_TRY(oa__change_describe(&shown, state, oa_value_get(save, "state"), err));
    self->began_at = saved_at(save);
    return tell_step(self,
                     (oa__past_step){.shown = shown,
                                     .save = save,
                                     .leaves_path = true,
                                     .before = before,
                                     .after = waits ? NULL : after},
                     err);
}

static oa_status read_save(const oa_value *save, void *data, oa_error **err) {
    walk *self = data;
    const oa_value *positions = oa_value_get(save, "completed_positions");
    size_t known = oa_value_count(oa_value_get(self->previous, "completed_positions"));
    size_t count = oa_value_count(positions);
    bool same_owner = self->previous && oa__record_epoch(save) == oa__record_epoch(self->previous);
    const oa_value *own = same_owner && count == known + 1 ? oa_value_at(positions, known) : NULL;
    if (!same_owner && count == known && oa__record_status(save) == OA__RUN_RUNNING)
        OA_TRY(tell_claim(self, save, err));
    if (!same_owner)
        self->began_at = saved_at(save);
    OA_TRY(tell_recent_steps(self, save, own, err));
    if (own)
        OA_TRY(tell_position(self, save, own, err));
    for (size_t i = known; !own && i < count; i++)
        OA_TRY(tell_bare_position(self, save, oa_value_at(positions, i), err));
    oa__value_assign(&self->previous, save);
    return OA_OK;
}

oa_status oa__history_walk(oa_store *store, const char *id, oa__past_step_fn visit, void *data,
                           oa_value **last, oa_error **err) {
    __attribute__((cleanup(walk_clear))) walk self = {.visit = visit, .data = data};
    OA_AUTO(oa_value) latest = NULL;
    bool has_history = store && store->backend.history;
    /* The id is usually the run's own, and to load its latest record would replay it twice. */
    if (id && has_history)
        OA_TRY(OA__STORE_CALL(store, history, err, id, read_save, &self));
    if (!self.previous)
        OA_TRY(oa_store_load_run(store, id, &latest, err));
    const char *run_id = oa_value_string(oa_value_get(latest, "run_id"));
    if (run_id && has_history)
        OA_TRY(OA__STORE_CALL(store, history, err, run_id, read_save, &self));
    else if (latest)
        OA_TRY(read_save(latest, &self, err));
    if (!self.previous)
        return oa_fail_with(err, OA_ERR_NOT_FOUND,
                            &(oa_error_options){.category = "checkpoint_not_found"},
                            "there is no run \"%.200s\" in the store", id);
    *last = OA_MOVE(self.previous);
    return OA_OK;
}
