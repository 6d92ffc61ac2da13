/* Decides whether a command goes on with a stored evaluation or begins another, for evaluate.c.
 * Stored runs serve only while nothing that they depend on has changed, so one evaluation never
 * mixes two versions of a pipeline. Checks and expected values are no such thing. */
#include "base/clock.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "batch/changes.h"
#include "eval/evaluation.h"
#include "eval/stored.h"
#include "graph/calls/replaying.h"

#include <string.h>
#include <sys/stat.h>

enum {
    MAX_NAME_BYTES = 200
};

/* A hash of what the runs depend on. One that was named is never taken for one that was not. */
static oa_value *identify(const oa__evaluation *self) {
    OA_AUTO(oa_value) parts =
        oa_value_pack("[s, v, v, v, b, b]", self->options.name,
                      oa_value_get(oa_pipeline_describe(self->pipeline), "sources"), self->rows,
                      self->batch_options.metadata, self->loading.cache == OA_ON,
                      oa__recording_replays(self->loading.recording));
    return parts ? oa__content_hash(parts) : NULL;
}

/* A hash of the sizes and times of the files that tools' commands name, such as their scripts. */
static oa_value *identify_tool_files(const oa_value *paths) {
    OA_AUTO(oa_value) parts = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(paths); i++) {
        struct stat file;
        if (stat(oa_value_string(oa_value_at(paths, i)), &file) == 0 && S_ISREG(file.st_mode))
            oa__list_push(&parts, oa_value_pack("[I, I, I]", (int64_t)file.st_size,
                                                (int64_t)file.st_mtim.tv_sec,
                                                (int64_t)file.st_mtim.tv_nsec));
    }
    return parts ? oa__content_hash(parts) : NULL;
}

/* The host's code may change unseen, and so may a prompt that a server keeps. */
static bool may_have_changed(const oa__evaluation *self, const oa_value *entry) {
    const oa_value *pins = oa_value_get(entry, "prompts");
    for (size_t i = 0; i < oa_value_count(pins); i++)
        if (oa__prompt_is_managed(oa_value_at(pins, i)))
            return true;
    const oa_pipeline_options *loading = &self->loading;
    return loading->function_count || loading->tool_count || loading->model_count;
}

/* Whether finished runs are to be scored again, and not made anew. A recording needs their calls.
 */
static bool wants_stored_runs(const oa__evaluation *self, const oa_value *entry,
                              const oa_value *marks) {
    if (self->loading.recording || may_have_changed(self, entry) ||
        !oa_value_equal(oa_value_get(entry, "tool_files"), oa_value_get(marks, "tool_files")))
        return false;
    const oa_value *scored_by = oa_value_get(oa_value_get(entry, OA__EVALUATION), "definitions");
    return self->loading.cache == OA_ON || self->batch_options.retry_failed == OA_ON ||
           !oa_value_equal(scored_by, self->definitions);
}

static oa_status can_go_on(const oa__evaluation *self, const oa_value *id, const oa_value *entry,
                           const oa_value *marks, bool *out, oa_error **err) {
    *out = false;
    if (oa_value_bool(oa_value_get(entry, "finished")) && !wants_stored_runs(self, entry, marks))
        return OA_OK;
    oa__batch_record saved = {.store = self->loading.store, .entry = (oa_value *)entry};
    (void)snprintf(saved.id, sizeof saved.id, "%s", oa_value_string(id));
    OA_AUTO(oa_value) change = NULL;
    OA_AUTO(oa_value) pins = NULL;
    OA_TRY(
        oa__batch_changes(&saved, self->pipeline, self->batch_options.cancel, &change, &pins, err));
    *out = !change;
    return OA_OK;
}

/* The newest with the name that was given or, without one, the newest that is alike. */
static size_t find_earlier(const oa__evaluation *self, const oa_value *entries,
                           const oa_value *identity) {
    for (size_t i = oa_value_count(entries); i-- > 0;) {
        const oa_value *entry = oa_value_at(entries, i);
        if (self->options.name ? oa__value_is(oa__evaluation_name(entry), self->options.name)
                               : oa_value_equal(oa_value_get(entry, "identity"), identity))
            return i;
    }
    return OA__NOT_FOUND;
}

/* The pipeline's name, and a number above any that follows it in the store. */
static oa_value *make_name(const oa_value *pipeline, const oa_value *entries) {
    size_t length = oa_value_count(pipeline);
    int64_t highest = 0;
    for (size_t i = 0; i < oa_value_count(entries); i++) {
        const char *name = oa_value_string(oa__evaluation_name(oa_value_at(entries, i)));
        int64_t number = 0;
        if (!strncmp(name, oa_value_string(pipeline), length) && name[length] == '-' &&
            oa__text_parse_int(name + length + 1, strlen(name + length + 1), &number) &&
            number > highest && number < INT64_MAX)
            highest = number;
    }
    OA__BUFFER(name);
    oa__buffer_format(&name, "%s-%lld", oa_value_string(pipeline), (long long)highest + 1);
    return oa__buffer_value(&name);
}

/* One that takes the place of another under its name keeps that one's budget. */
static oa_status store_new(oa__evaluation *self, const oa_value *entries, const oa_value *earlier,
                           const oa_value *marks, oa_error **err) {
    const oa_value *pipeline = oa_value_get(oa_pipeline_describe(self->pipeline), "name");
    const char *name = self->options.name;
    OA_AUTO(oa_value) entry =
        oa_value_pack("{s:{s:t, s:v, s:f, s:I}, s:v}", OA__EVALUATION, "name",
                      name ? oa_value_new_string(name) : make_name(pipeline, entries), "pipeline",
                      pipeline, "created_at", (double)oa__wall_clock_ns() / OA__NS_PER_S, "repeat",
                      (int64_t)self->options.repeat, "budget", oa_value_get(earlier, "budget"));
    OA_TRY(oa__made(entry, err));
    OA_TRY(oa_value_extend(&entry, marks, err));
    oa__batch_record saved = {.store = self->loading.store};
    oa__batch_new_id(saved.id);
    memcpy(self->id, saved.id, sizeof self->id);
    oa_status status = oa__batch_record_update(&saved, OA_MOVE(entry), err);
    oa_value_free(saved.entry);
    return status;
}

static oa_status choose(oa__evaluation *self, const oa_value *marks, oa_error **err) {
    oa__batch_listener listener = oa__evaluation_listener(self);
    const oa_value *identity = oa_value_get(marks, "identity");
    OA_AUTO(oa_value) entries = NULL;
    OA_TRY(oa__evaluations_find(self->loading.store, &entries, err));
    size_t index = find_earlier(self, entries, identity);
    const oa_value *earlier = oa_value_at(entries, index);
    const char *name = oa_value_string(oa__evaluation_name(earlier));
    bool goes_on = false;
    if (oa_value_equal(oa_value_get(earlier, "identity"), identity))
        OA_TRY(can_go_on(self, oa_value_key_at(entries, index), earlier, marks, &goes_on, err));
    if (!goes_on) {
        if (earlier && self->options.name)
            oa__send_notice(&listener, "The evaluation that was %s is now %s%c1.", name, name,
                            OA__EARLIER_MARK);
        return store_new(self, entries, earlier, marks, err);
    }
    if (oa_value_bool(oa_value_get(earlier, "finished")))
        oa__send_notice(&listener,
                        "The pipeline and the inputs are as in %s, so its runs are scored again.",
                        name);
    (void)snprintf(self->id, sizeof self->id, "%s",
                   oa_value_string(oa_value_key_at(entries, index)));
    return OA_OK;
}

oa_status oa__evaluation_choose(oa__evaluation *self, oa_error **err) {
    const char *name = self->options.name;
    if (name && (!*name || strlen(name) > MAX_NAME_BYTES || strchr(name, OA__EARLIER_MARK)))
        return oa_fail(err, OA_ERR_INVALID, "--name must have from 1 to %d bytes, and no %c",
                       MAX_NAME_BYTES, OA__EARLIER_MARK);
    OA_AUTO(oa_value) marks = oa_value_pack("{s:t, s:t}", "identity", identify(self), "tool_files",
                                            identify_tool_files(self->checks->tool_files));
    OA_TRY(oa__made(marks, err));
    /* So that two commands at once neither take one name nor begin one evaluation twice. */
    OA__LEASE(lease);
    OA_AUTO(oa_value) all = oa_value_new_string("names");
    OA_TRY(oa__made(all, err));
    OA_TRY(oa__lease_take(&lease, self->loading.store, OA__EVALUATION, all, OA_UNLIMITED,
                          self->batch_options.cancel, err));
    return choose(self, marks, err);
}
