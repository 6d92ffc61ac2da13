/* Lists a run's waits, keeps their ids apart, and matches signals and expiry to them. The engine
 * calls it when a run suspends or resumes, and whatever shows a run calls it for the list. It only
 * works on values, and reads the wall clock. */
#include "graph/durable/waits.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "graph/durable/child_tree.h"
#include "graph/durable/record.h"

#include <string.h>

#define REFUSED "suspension_record_invalid"

bool oa__waits_are_inside(const oa_value *suspension) {
    return oa_value_get(suspension, "waits") != NULL;
}

static const oa_value *id_of(const oa_value *wait) {
    return oa_value_get(wait, "signal_id");
}

static bool is_for_vendor(const oa_value *wait) {
    const char *id = oa_value_string(id_of(wait));
    return id && strncmp(id, OA__VENDOR_WAIT, strlen(OA__VENDOR_WAIT)) == 0;
}

bool oa_record_waits_for_vendor(const oa_value *record) {
    return oa__record_status(record) == OA__RUN_SUSPENDED &&
           is_for_vendor(oa_value_get(record, "suspension"));
}

static oa_value *if_personal(const oa_value *wait, const void *unused) {
    (void)unused;
    return is_for_vendor(wait) ? oa_value_new_null() : oa_value_ref(wait);
}

/* Only oa__waits_publish() counts them. */
oa_value *oa__waits_inside(const oa_value *first) {
    return oa_value_pack("{s:v, s:v, s:n}", "signal_id", id_of(first), "metadata",
                         oa_value_get(first, "metadata"), "waits");
}

static double now_s(void) {
    return (double)oa__wall_clock_ns() / (double)OA__NS_PER_S;
}

static bool has_expired(const oa_value *wait, double now) {
    const oa_value *expires_at = oa__field(wait, "expires_at");
    return expires_at && oa_value_float(expires_at) <= now;
}

bool oa__waits_have_expired(const oa_value *record) {
    return oa__record_status(record) == OA__RUN_SUSPENDED &&
           has_expired(oa_value_get(record, "suspension"), now_s());
}

/* Listing. */

static oa_value *level_of(const oa_value *frame) {
    return oa_value_pack("{s:v}", "node", oa_value_get(frame, "node"));
}

/* The nodes around a child, as history.h has them. NULL if memory ran out. */
static oa_value *place_of(const oa__tree_path *path) {
    if (!path)
        return oa_value_new_list();
    oa_value *place = place_of(path->outer);
    size_t count = oa_value_count(path->frames);
    for (size_t i = 0; i < count; i++) {
        oa_value *level = level_of(oa_value_at(path->frames, i));
        if (i + 1 == count) {
            oa__map_put(&level, "index", oa_value_new_int((int64_t)path->index));
            oa__map_put_ref(&level, "branch", path->branch);
        }
        oa__list_push(&place, level);
    }
    return place;
}

static oa_status list_wait(oa__tree_path *path, oa_value **child, void *list, oa_error **err) {
    const oa_value *wait = oa__field(*child, "suspension");
    if (!wait)
        return OA_OK;
    const oa_value *frames = oa_value_get(*child, "frames");
    oa_value *place = place_of(path);
    size_t last = 0;
    for (; last + 1 < oa_value_count(frames); last++)
        oa__list_push(&place, level_of(oa_value_at(frames, last)));
    oa_value *shown = oa__record_awaited_signal(wait);
    oa__map_put_ref(&shown, "node",
                    frames ? oa_value_get(oa_value_at(frames, last), "node") : path->branch);
    oa__map_put(&shown, "place", place);
    return oa_value_append_take(list, &shown, err);
}

oa_status oa__waits_list(const oa_value *record, oa_value **out, oa_error **err) {
    const oa_value *suspension = oa__field(record, "suspension");
    OA_AUTO(oa_value) list = oa_value_new_list();
    if (oa__waits_are_inside(suspension))
        OA_TRY(oa__tree_walk(record, list_wait, (void *)&list, NULL, err));
    if (suspension && oa_value_count(list) == 0)
        OA_TRY(oa_value_append_take(&list, OA_TEMP(oa__record_awaited_signal(suspension)), err));
    return oa__made(*out = oa__list_convert(list, if_personal, NULL), err);
}

static oa_status index_wait(oa__tree_path *path, oa_value **child, void *index, oa_error **err) {
    (void)path;
    const oa_value *wait = oa__field(*child, "suspension");
    return oa_value_string(id_of(wait)) ? oa_value_put(index, id_of(wait), wait, err) : OA_OK;
}

/* Gives a map from ids to waits, or NULL for none. */
static oa_status index_waits(const oa_value *record, oa_value **index, oa_error **err) {
    const oa_value *suspension = oa__field(record, "suspension");
    if (!suspension || oa__waits_are_inside(suspension))
        return oa__tree_walk(record, index_wait, (void *)index, NULL, err);
    const char *id = oa_value_string(id_of(suspension));
    return oa_value_set(index, id ? id : "", suspension, err);
}

oa_status oa__waits_for_vendor(const oa_value *record, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) index = NULL;
    if (oa__record_status(record) == OA__RUN_SUSPENDED)
        OA_TRY(index_waits(record, &index, err));
    for (size_t i = 0; i < oa_value_count(index); i++) {
        const oa_value *wait = oa_value_at(index, i);
        if (is_for_vendor(wait))
            OA_TRY(oa_value_put(out, id_of(wait), oa_value_get(wait, "metadata"), err));
    }
    return OA_OK;
}

oa_status oa__waits_include(const oa_value *record, const char *signal_id, bool *found,
                            oa_error **err) {
    OA_AUTO(oa_value) index = NULL;
    OA_TRY(index_waits(record, &index, err));
    *found = oa_value_get(index, signal_id) != NULL;
    return OA_OK;
}

/* Publishing. */

typedef struct naming {
    int64_t epoch;
    oa_value *uses; /* for each id, how many waits have it */
    oa_value *kept; /* the keys of a map: shared ids that an earlier wait goes on using */
} naming;

static void naming_clear(naming *self) {
    oa_value_free(self->uses);
    oa_value_free(self->kept);
}

static oa_status count_use(oa__tree_path *path, oa_value **child, void *data, oa_error **err) {
    (void)path;
    naming *self = data;
    const oa_value *id = id_of(oa_value_get(*child, "suspension"));
    if (!oa_value_string(id))
        return OA_OK;
    OA_AUTO(oa_value) uses = oa_value_new_int(oa_value_int(oa_value_find(self->uses, id)) + 1);
    return oa_value_put(&self->uses, id, uses, err);
}

static void write_path(oa__buffer *text, const oa__tree_path *path) {
    if (path->outer)
        write_path(text, path->outer);
    oa__buffer_append_byte(text, path->outer ? '.' : '@');
    if (path->branch)
        oa__buffer_append_text(text, path->branch);
    else
        oa__buffer_format(text, "%zu", path->index);
}

/* A wait from an earlier epoch keeps its id, which someone may have been told. */
static oa_status qualify_id(oa__tree_path *path, oa_value **child, void *data, oa_error **err) {
    naming *self = data;
    OA_AUTO(oa_value) wait = oa_value_ref(oa_value_get(*child, "suspension"));
    if (oa_value_int(oa_value_find(self->uses, id_of(wait))) < 2)
        return OA_OK;
    if (oa__record_epoch(wait) < self->epoch && !oa_value_find(self->kept, id_of(wait)))
        return oa_value_put(&self->kept, id_of(wait), oa_value_new_null(), err);
    OA__BUFFER(id);
    oa__buffer_append_text(&id, id_of(wait));
    write_path(&id, path);
    OA_TRY(oa_value_set_take(&wait, "signal_id", OA_TEMP(oa__buffer_value(&id)), err));
    return oa_value_set(child, "suspension", wait, err);
}

static oa_value *node_of(const oa_value *level, const void *unused) {
    (void)unused;
    return oa_value_pack("v", oa_value_get(level, "node"));
}

/* NULL if memory ran out. */
static oa_value *summary_of(const oa_value *list) {
    const oa_value *earliest = NULL;
    for (size_t i = 0; i < oa_value_count(list); i++) {
        const oa_value *expires_at = oa__field(oa_value_at(list, i), "expires_at");
        if (expires_at && (!earliest || oa_value_float(expires_at) < oa_value_float(earliest)))
            earliest = expires_at;
    }
    const oa_value *first = oa_value_at(list, 0);
    const oa_value *place = oa_value_get(first, "place");
    oa_value *names = oa__list_convert(place, node_of, NULL);
    oa__list_push(&names, node_of(first, NULL));
    return oa_value_pack("{s:v, s:v, s:v, s:t, s:I, s:v?}", "signal_id", id_of(first), "metadata",
                         oa_value_get(first, "metadata"), "node_name",
                         oa_value_get(oa_value_at(place, 0), "node"), "namespace", names, "waits",
                         (int64_t)oa_value_count(list), "expires_at", earliest);
}

oa_status oa__waits_publish(oa_value **record, oa_value **suspension, oa_error **err) {
    __attribute__((cleanup(naming_clear))) naming self = {.epoch = oa__record_epoch(*record)};
    OA_AUTO(oa_value) tree = NULL;
    OA_AUTO(oa_value) list = NULL;
    OA_TRY(oa__tree_walk(*record, count_use, &self, NULL, err));
    OA_TRY(oa__tree_walk(*record, qualify_id, &self, &tree, err));
    OA_TRY(oa__tree_set(record, tree, err));
    OA_TRY(oa__tree_walk(*record, list_wait, (void *)&list, NULL, err));
    OA_AUTO(oa_value) personal = oa__list_convert(list, if_personal, NULL);
    OA_TRY(oa__made(personal, err));
    OA_AUTO(oa_value) summary = summary_of(oa_value_count(personal) > 0 ? personal : list);
    OA_TRY(oa__made(summary, err));
    oa__value_assign(suspension, summary);
    return OA_OK;
}

/* Answering. */

/* The id of the one wait that a signal without an id can be meant for, or NULL. */
static const oa_value *only_id(const oa_value *index) {
    if (oa_value_count(index) == 1)
        return oa_value_key_at(index, 0);
    const oa_value *found = NULL;
    for (size_t i = 0; i < oa_value_count(index); i++) {
        if (is_for_vendor(oa_value_at(index, i)))
            continue;
        if (found)
            return NULL;
        found = oa_value_key_at(index, i);
    }
    return found;
}

oa_status oa__waits_check_personal(const oa_value *answers, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(answers); i++)
        if (is_for_vendor(oa_value_at(answers, i)))
            return oa__fail_as(err, REFUSED, NULL,
                               "the run waits for a vendor's batch, which takes no signal: run "
                               "its batch again to collect the answer");
    return OA_OK;
}

/* Gives the options' signals as a map by id, or NULL if there are none or one has no id. An
 * approval names its wait itself. */
static oa_status name_signals(const oa_invoke_options *options, const oa_value *index,
                              oa_value **out, oa_error **err) {
    const char *id = options->signal_id;
    if (!id)
        id = oa_value_string(only_id(index) ? only_id(index) : id_of(options->signal));
    *out = oa_value_ref(options->signals);
    return options->signal && id ? oa_value_set(out, id, options->signal, err) : OA_OK;
}

oa_status oa__waits_are_open(const oa_value *record, const oa_invoke_options *options, bool *open,
                             oa_error **err) {
    OA_AUTO(oa_value) index = NULL;
    OA_AUTO(oa_value) signals = NULL;
    OA_TRY(name_signals(options, NULL, &signals, err));
    if (signals)
        OA_TRY(oa__tree_walk(record, index_wait, (void *)&index, NULL, err));
    *open = oa_value_count(signals) > 0;
    for (size_t i = 0; i < oa_value_count(signals); i++)
        *open = *open && oa_value_find(index, oa_value_key_at(signals, i));
    return OA_OK;
}

static oa_status check_suspended(const oa_value *record, const char *run_id, oa_error **err) {
    const char *status = oa_value_string(oa_value_get(record, "status"));
    if (oa__record_status(record) == OA__RUN_SUSPENDED)
        return OA_OK;
    return oa__fail_as(err, REFUSED, NULL,
                       "run \"%.200s\" is not waiting for a signal: its status is %s%s", run_id,
                       status ? status : "unknown",
                       oa__record_status(record) == OA__RUN_COMPLETED
                           ? ""
                           : "; if it has stopped, resume it without one");
}

static oa_status refuse_stale(const oa_value *index, const char *run_id, const char *id,
                              oa_error **err) {
    const char *first = oa_value_string(oa_value_key_at(index, 0));
    if (oa_value_count(index) <= 1)
        return oa__fail_as(err, REFUSED, NULL,
                           "the signal is stale: run \"%.200s\" is waiting for \"%s\"", run_id,
                           first ? first : "");
    return oa__fail_as(err, REFUSED, NULL,
                       "the signal is stale: run \"%.200s\" is waiting for \"%s\" and %zu more, "
                       "but not for \"%.200s\"",
                       run_id, first, oa_value_count(index) - 1, id);
}

/* A wait may demand that its answer repeats its id. One that the caller has addressed by that id
 * has said as much. NULL if memory ran out. */
static oa_value *addressed(const oa_value *wait, const oa_value *signal) {
    const oa_value *demanded = id_of(oa_value_get(oa_value_get(wait, "schema"), "properties"));
    oa_value *answer = oa_value_ref(signal);
    if (oa_value_kind(signal) == OA_KIND_MAP && !id_of(signal))
        oa__map_put_ref(&answer, "signal_id", oa_value_get(demanded, "const"));
    return answer;
}

static oa_status add_given(const oa_value *index, const oa_invoke_options *options,
                           int64_t seen_epoch, double now, oa_value **answers, oa_error **err) {
    OA_AUTO(oa_value) signals = NULL;
    OA_TRY(name_signals(options, index, &signals, err));
    if (options->signal && !signals)
        return oa__fail_as(err, REFUSED, NULL,
                           "run \"%.200s\" waits for %zu signals, so say which one this is",
                           options->resume, oa_value_count(index));
    for (size_t i = 0; i < oa_value_count(signals); i++) {
        const oa_value *id = oa_value_key_at(signals, i);
        const oa_value *wait = oa_value_find(index, id);
        if (!wait || oa__record_epoch(wait) > seen_epoch)
            return refuse_stale(index, options->resume, oa_value_string(id), err);
        if (has_expired(wait, now))
            return oa__fail_as(err, REFUSED, NULL,
                               "the wait for \"%s\" has expired: resume run \"%.200s\" without "
                               "that signal",
                               oa_value_string(id), options->resume);
        const oa_value *signal = oa_value_at(signals, i);
        bool by_id = options->signals || options->signal_id;
        OA_AUTO(oa_value) answer = oa_value_pack(
            "{s:v, s:t, s:s?}", "signal_id", id, "answer",
            by_id ? addressed(wait, signal) : oa_value_ref(signal), "by", options->answered_by);
        OA_TRY(oa_value_put(answers, id, answer, err));
    }
    return OA_OK;
}

oa_status oa__waits_answer(const oa_value *record, const oa_invoke_options *options,
                           int64_t seen_epoch, oa_value **out, oa_error **err) {
    if (!oa__brings_answers(options) && !oa__waits_have_expired(record))
        return OA_OK;
    OA_TRY(check_suspended(record, options->resume, err));
    double now = now_s();
    OA_AUTO(oa_value) index = NULL;
    OA_AUTO(oa_value) answers = NULL;
    OA_TRY(index_waits(record, &index, err));
    OA_TRY(add_given(index, options, seen_epoch, now, &answers, err));
    for (size_t i = 0; i < oa_value_count(index); i++) {
        if (!has_expired(oa_value_at(index, i), now))
            continue;
        const oa_value *id = oa_value_key_at(index, i);
        const oa_value *signal = oa__field(oa_value_at(index, i), "expired_signal");
        OA_AUTO(oa_value) answer =
            oa_value_pack("{s:v, s:v, s:b}", "signal_id", id, "answer",
                          signal ? signal : oa_value_new_map(), "expired", true);
        OA_TRY(oa_value_put(&answers, id, answer, err));
    }
    *out = OA_MOVE(answers);
    return OA_OK;
}
