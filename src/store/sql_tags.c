/* The index by which the SQL store finds runs without reading each one's summary. Saving, removing
 * and migrating keep it, inside their transactions, and listing asks it.
 *
 * A tag is a hash of one fact about a run's latest record, so the index holds no user's text. It
 * assumes that whoever lists checks each summary against the filter, since hashes may collide.
 * The tags above all hashes are the seconds in which waits expire, so a range finds the expired. */
#include "store/sql.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "base/value/value.h"
#include "store/rules.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static const oa__statement INSERT = {"INSERT INTO oa_tags VALUES ($1, $2) ON CONFLICT DO NOTHING"};
static const oa__statement DELETE = {"DELETE FROM oa_tags WHERE tag = $1 AND run = $2"};
static const oa__statement DELETE_ALL = {"DELETE FROM oa_tags WHERE run = $1"};
static const oa__statement SUMMARY = {
    "SELECT invocation_id, checksum, summary, status FROM oa_invocations WHERE number = $1"};
static const oa__statement DIGEST = {
    "SELECT count(*), count(NULLIF(i.status, 'completed')), CAST(sum(r.epoch) AS BIGINT),"
    " CAST(sum(i.checksum) AS BIGINT) FROM oa_tags g"
    " JOIN oa_runs r ON r.number = g.run JOIN oa_invocations i ON i.number = r.invocation"
    " WHERE g.tag = $1"};

/* The fields of a record that tags are made from. */
static const char *const FIELDS[] = {"status",   "session_id", "graph",
                                     "metadata", "labels",     "suspension"};

/* Each text is hashed with the NUL that ends it. */
static int64_t tag_of(const char *field, const char *key, const char *text) {
    uLong tag = crc32_z(0, (const Bytef *)field, strlen(field) + 1);
    tag = crc32_z(tag, (const Bytef *)key, strlen(key) + 1);
    return (int64_t)crc32_z(tag, (const Bytef *)text, strlen(text) + 1);
}

int64_t oa__sql_expiry_tag(double time_s) {
    return OA__SQL_FIRST_EXPIRY_TAG + (int64_t)fmin(fmax(time_s, 0), 1e15);
}

/* Nearly every run ends as completed, so a tag for that would narrow nothing. */
static bool is_tagged_status(const char *status) {
    return status && strcmp(status, "completed") != 0;
}

/* In order, once tags_of() has filled it. A tag may come twice. */
typedef struct tag_list {
    int64_t *items;
    size_t count, capacity;
} tag_list;

static void tag_list_free(tag_list *tags) {
    oa__free(tags->items);
}

static int compare_tags(const void *left, const void *right) {
    int64_t one = *(const int64_t *)left;
    int64_t other = *(const int64_t *)right;
    return (one > other) - (one < other);
}

static oa_status add_tag(tag_list *tags, int64_t tag, oa_error **err) {
    OA_TRY(OA__RESERVE(tags->items, tags->capacity, tags->count + 1, err));
    tags->items[tags->count++] = tag;
    return OA_OK;
}

/* A number or a boolean is tagged as it is written, which is how a filter's string matches it. */
static oa_status add_entries(tag_list *tags, const oa_value *record, const char *field,
                             oa_error **err) {
    const oa_value *map = oa_value_get(record, field);
    for (size_t i = 0; oa_value_key_at(map, i); i++) {
        const oa_value *value = oa_value_at(map, i);
        oa_kind kind = oa_value_kind(value);
        OA__BUFFER(json);
        if (kind == OA_KIND_BOOL || kind == OA_KIND_INT || kind == OA_KIND_FLOAT)
            oa__json_write(&json, value, 0);
        OA_TRY(oa__buffer_check(&json, err));
        const char *text = json.length ? json.bytes : oa_value_string(value);
        if (text)
            OA_TRY(
                add_tag(tags, tag_of(field, oa_value_string(oa_value_key_at(map, i)), text), err));
    }
    return OA_OK;
}

static oa_status tags_of(const oa_value *record, tag_list *tags, oa_error **err) {
    const char *status = oa__record_text(record, "status");
    const char *session_id = oa__record_text(record, "session_id");
    const char *graph = oa__record_text(record, "graph");
    const oa_value *expires_at = oa__field(oa_value_get(record, "suspension"), "expires_at");
    if (expires_at && status && !strcmp(status, "suspended"))
        OA_TRY(add_tag(tags, oa__sql_expiry_tag(oa_value_float(expires_at)), err));
    if (graph)
        OA_TRY(add_tag(tags, tag_of("graph", "", graph), err));
    if (is_tagged_status(status))
        OA_TRY(add_tag(tags, tag_of("status", "", status), err));
    if (session_id)
        OA_TRY(add_tag(tags, tag_of("session_id", "", session_id), err));
    OA_TRY(add_entries(tags, record, "metadata", err));
    OA_TRY(add_entries(tags, record, "labels", err));
    if (tags->items)
        qsort(tags->items, tags->count, sizeof *tags->items, compare_tags);
    return OA_OK;
}

static oa_status run_for_each(oa__sql_store *store, const oa__statement *statement, int64_t run,
                              tag_list tags, tag_list except, oa_error **err) {
    for (size_t i = 0, next = 0; i < tags.count; i++) {
        while (next < except.count && except.items[next] < tags.items[i])
            next++;
        if (next == except.count || except.items[next] != tags.items[i])
            OA_TRY(oa__sql_run(store, statement, oa_value_pack("[I, I]", tags.items[i], run), NULL,
                               err));
    }
    return OA_OK;
}

static bool has_same_sources(const oa_value *left, const oa_value *right) {
    for (size_t i = 0; i < OA__COUNT(FIELDS); i++)
        if (oa_value_get(left, FIELDS[i]) != oa_value_get(right, FIELDS[i]))
            return false;
    return true;
}

oa_status oa__sql_retag(oa__sql_store *store, int64_t run, const oa_value *old,
                        const oa_value *record, oa_error **err) {
    if (has_same_sources(old, record))
        return OA_OK;
    __attribute__((cleanup(tag_list_free))) tag_list before = {0};
    __attribute__((cleanup(tag_list_free))) tag_list after = {0};
    OA_TRY(tags_of(old, &before, err));
    OA_TRY(tags_of(record, &after, err));
    OA_TRY(run_for_each(store, &DELETE, run, before, after, err));
    return run_for_each(store, &INSERT, run, after, before, err);
}

oa_status oa__sql_retag_stored(oa__sql_store *store, int64_t run, int64_t invocation,
                               const oa_value *record, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_AUTO(oa_value) old = NULL;
    OA_TRY(oa__sql_run(store, &SUMMARY, oa_value_pack("[I]", invocation), &rows, err));
    int64_t seed = oa__body_seed(oa_value_string(oa__sql_cell(rows, 0, 0)));
    oa_status status = oa__body_decode(store, oa_value_at(rows, 0), 1, seed, &old, NULL);
    if (status == OA_OK)
        status = oa__sql_update_status(&old, oa__sql_cell(rows, 0, 3), NULL);
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    /* A damaged summary does not say which tags the run has, so all are searched. */
    if (status)
        OA_TRY(oa__sql_run(store, &DELETE_ALL, oa_value_pack("[I]", run), NULL, err));
    return oa__sql_retag(store, run, old, record, err);
}

/* Only a string has one spelling: the number 40 also matches 40.0. */
static size_t choose_entries(const char *field, const oa_value *wanted, int64_t tags[2],
                             size_t count) {
    for (size_t i = 0; count < 2 && i < oa_value_count(wanted); i++) {
        const char *text = oa_value_string(oa_value_at(wanted, i));
        if (text)
            tags[count++] = tag_of(field, oa_value_string(oa_value_key_at(wanted, i)), text);
    }
    return count;
}

bool oa__sql_filter_tags(const oa_run_filter *filter, int64_t tags[2]) {
    size_t count = 0;
    if (filter->session_id)
        tags[count++] = tag_of("session_id", "", filter->session_id);
    if (is_tagged_status(filter->status))
        tags[count++] = tag_of("status", "", filter->status);
    count = choose_entries("metadata", filter->metadata, tags, count);
    count = choose_entries("labels", filter->labels, tags, count);
    if (count < 2 && filter->graph)
        tags[count++] = tag_of("graph", "", filter->graph);
    if (count == 1)
        tags[1] = tags[0];
    return count > 0;
}

oa_status oa__sql_digest_runs(void *data, const char *label, const char *text, oa_value **out,
                              oa_error **err) {
    return oa__sql_read(data, &DIGEST, oa_value_pack("[I]", tag_of("labels", label, text)), out,
                        err);
}
