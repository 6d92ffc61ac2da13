/* Finds the line of a recording that answers a call, and explains a miss. call_entry.c calls it
 * from any thread. Equal requests may have different replies, so a call gets one that was recorded
 * at its own place if there is any, and the choice then does not depend on timing. */
#include "graph/calls/recording.h"

#include "base/error.h"
#include "base/thread.h"
#include "base/value/builders.h"
#include "graph/calls/difference.h"

#include <math.h>
#include <string.h>

/* How many lines are compared with a request that is missing. */
#define MAX_COMPARED 500

/* A line is indexed under its request's key, and under its kind, in each of these ways. They are
 * tried in this order. */
enum {
    SAME_RUN_AND_PLACE,
    SAME_PLACE,
    SAME_RUN,
    ANYWHERE,
    SCOPE_COUNT
};

static const char *text_of(const oa_value *line, const char *key) {
    const char *text = oa_value_string(oa_value_get(line, key));
    return text ? text : "";
}

/* NULL if memory ran out. */
static char *list_name(const char *what, const oa_value *line, int scope) {
    return oa__format("%s %d %s %s", what, scope,
                      scope == SAME_RUN_AND_PLACE || scope == SAME_RUN ? text_of(line, "run") : "",
                      scope <= SAME_PLACE ? text_of(line, "at") : "");
}

/* Makes 1.0 into 1, as tools that rewrite JSON do. NULL if memory ran out. */
static oa_value *with_whole_numbers(const oa_value *value) {
    double number = oa_value_float(value);
    if (oa_value_kind(value) == OA_KIND_FLOAT && fabs(number) < 0x1p53 && number == trunc(number))
        return oa_value_new_int((int64_t)number);
    OA_AUTO(oa_value) whole = oa_value_ref(value);
    for (size_t i = 0; oa_value_at(value, i); i++) {
        OA_AUTO(oa_value) item = with_whole_numbers(oa_value_at(value, i));
        if (item != oa_value_at(value, i) && oa_value_set_at(&whole, i, item, NULL) != OA_OK)
            return NULL;
    }
    return OA_MOVE(whole);
}

static oa_value *asked_in(const oa_value *line) {
    OA_AUTO(oa_value) asked =
        oa__map_pick(line, (const char *const[]){"kind", "name", "request", NULL});
    return asked ? with_whole_numbers(asked) : NULL;
}

static oa_status key_of(const oa_value *line, char key[OA__CALL_KEY_SIZE], oa_error **err) {
    OA_AUTO(oa_value) asked = asked_in(line);
    return oa__call_key(asked, OA_JSON_SORTED, key, err);
}

static oa_status index_under(oa_value **index, const char *what, const oa_value *line,
                             oa_error **err) {
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        OA__AUTO(char) name = list_name(what, line, scope);
        OA_TRY(oa__made(name, err));
        OA_AUTO(oa_value) lines = oa_value_ref(oa_value_get(*index, name));
        OA_TRY(oa_value_append(&lines, line, err));
        OA_TRY(oa_value_set(index, name, lines, err));
    }
    return OA_OK;
}

oa_status oa__replay_index(const oa_value *lines, oa_value **out, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(lines); i++) {
        const oa_value *line = oa_value_at(lines, i);
        char key[OA__CALL_KEY_SIZE];
        OA_TRY(key_of(line, key, err));
        OA_TRY(index_under(out, key, line, err));
        OA_TRY(index_under(out, text_of(line, "kind"), line, err));
    }
    return OA_OK;
}

/* Gives the name of the first list that the index has, or NULL. */
static oa_status closest_list(const oa_value *index, const char *what, const oa_value *line,
                              char **name, int *scope, oa_error **err) {
    for (*scope = 0; *scope < SCOPE_COUNT; ++*scope) {
        OA__AUTO(char) tried = list_name(what, line, *scope);
        OA_TRY(oa__made(tried, err));
        if (oa_value_get(index, tried)) {
            *name = OA_MOVE(tried);
            break;
        }
    }
    return OA_OK;
}

static const oa_value *nearest(const oa_value *lines, const oa_value *line) {
    const oa_value *best = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < oa_value_count(lines) && i < MAX_COMPARED; i++) {
        const oa_value *other = oa_value_at(lines, i);
        size_t distance =
            oa__difference_size(oa_value_get(other, "name"), oa_value_get(line, "name")) +
            oa__difference_size(oa_value_get(other, "request"), oa_value_get(line, "request"));
        if (distance < least) {
            least = distance;
            best = other;
        }
    }
    return best;
}

/* The texts go in the message, and only their place in the summary. */
static oa_status miss(const oa_recording *recording, const oa_value *line, oa_error **err) {
    const char *kind = text_of(line, "kind");
    if (strcmp(kind, "tools") == 0)
        return oa__fail_as(err, "replay_miss", NULL,
                           "%s does not list the tools of the server \"%s\": record it again",
                           recording->path, text_of(line, "name"));
    OA__AUTO(char) name = NULL;
    int scope = 0;
    OA_TRY(closest_list(recording->index, kind, line, &name, &scope, err));
    if (!name)
        return oa__fail_as(err, "replay_miss", NULL, "%s has no %s call at all: record it again",
                           recording->path, kind);
    OA_AUTO(oa_value) recorded = asked_in(nearest(oa_value_get(recording->index, name), line));
    OA_AUTO(oa_value) asked = asked_in(line);
    OA__BUFFER(first_place);
    OA__BUFFER(text);
    OA_TRY(oa__made(recorded && asked ? asked : NULL, err));
    oa__difference_write(recorded, asked, &first_place, &text);
    OA_TRY(oa__buffer_check(&first_place, err));
    OA_TRY(oa__buffer_check(&text, err));
    return oa__fail_as(err, "replay_miss", &(oa_error_options){.message = oa__buffer_text(&text)},
                       "%s has no such %s call, and the nearest differs in %s", recording->path,
                       kind, oa__buffer_text(&first_place));
}

/* A run that is resumed has used the lines that come before the place where it is. */
static size_t count_before(const oa_value *lines, const oa_value *line) {
    size_t count = 0;
    while (count < oa_value_count(lines) &&
           strverscmp(text_of(oa_value_at(lines, count), "order"), text_of(line, "order")) < 0)
        count++;
    return count;
}

oa_status oa__replay_find(const oa__call_entry *entry, const oa_value **out, oa_error **err) {
    oa__invocation *invocation = entry->step->dispatch->frame->invocation;
    const oa_recording *recording = invocation->graph->calls.recording;
    OA_AUTO(oa_value) line = oa__recording_line(entry);
    OA_TRY(oa__made(line, err));
    char key[OA__CALL_KEY_SIZE];
    OA_TRY(key_of(line, key, err));
    OA__AUTO(char) name = NULL;
    int scope = 0;
    OA_TRY(closest_list(recording->index, key, line, &name, &scope, err));
    if (!name)
        return miss(recording, line, err);

    /* Repeats take the lines in turn, and the last one serves any more. */
    const oa_value *lines = oa_value_get(recording->index, name);
    OA__LOCKED(&invocation->lock);
    const oa_value *counted = oa_value_get(invocation->replayed, name);
    size_t used = (size_t)oa_value_int(counted);
    if (!counted && invocation->resumed && scope <= SAME_PLACE)
        used = count_before(lines, line);
    *out = oa_value_at(lines, used < oa_value_count(lines) ? used : oa_value_count(lines) - 1);
    return oa_value_set_take(&invocation->replayed, name,
                             OA_TEMP(oa_value_new_int((int64_t)used + 1)), err);
}
