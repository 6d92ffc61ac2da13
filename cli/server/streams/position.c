/* Keeps the set of events that a client has had, and writes and reads it as an event id. stream.c
 * and follow.c call it. An id comes from a client, and decides only what that client is sent. */
#include "position.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A step's progress is 0, then 1 and 2 for its first attempt's start and end, and so on. */
#define CLOSED INT64_MAX

/* It begins where the range before it ends. Steps past the last have made no progress. */
typedef struct serve_step_range {
    int64_t end;
    int64_t progress;
} step_range;

/* A tool's event in a step that is not closed. */
typedef struct serve_tool_mark {
    int64_t step;
    uint32_t hash;
} tool_mark;

void serve_position_clear(serve_position *position) {
    free(position->ranges);
    free(position->marks);
    *position = (serve_position){0};
}

/* FNV-1a, which is never given as 0. */
static uint32_t hash_more(uint32_t hash, const char *text) {
    for (const char *at = text ? text : ""; *at; at++)
        hash = (uint32_t)((uint64_t)(hash ^ (unsigned char)*at) * 16777619U);
    return hash ? hash : 1;
}

static uint32_t hash_of(const char *text) {
    return hash_more(2166136261U, text);
}

bool serve_position_is_in(const serve_position *position, const char *invocation_id) {
    return position->invocation == hash_of(invocation_id);
}

void serve_position_enter(serve_position *position, const char *invocation_id) {
    serve_position_clear(position);
    position->invocation = hash_of(invocation_id);
}

/* Steps. */

/* The index of the range that has the step, or else the number of ranges. */
static size_t range_of(const serve_position *position, int64_t step) {
    size_t low = 0;
    for (size_t high = position->range_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (step < position->ranges[middle].end)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static int64_t progress_at(const serve_position *position, int64_t step) {
    size_t index = range_of(position, step);
    return index < position->range_count ? position->ranges[index].progress : 0;
}

static void extend(step_range *ranges, size_t *count, int64_t end, int64_t progress) {
    if (end <= (*count ? ranges[*count - 1].end : 0))
        return;
    if (*count == 0 || ranges[*count - 1].progress != progress)
        ++*count;
    ranges[*count - 1] = (step_range){end, progress};
}

/* It replaces only the ranges from that of the step before to that of the step after, since a
 * stream has two for each instance that failed. */
static oa_status set_progress(serve_position *position, int64_t first, int64_t end,
                              int64_t progress, oa_error **err) {
    step_range *ranges = reallocarray(position->ranges, position->range_count + 2, sizeof *ranges);
    OA_TRY(cli_made(ranges, err));
    position->ranges = ranges;
    size_t from = range_of(position, first - 1);
    if (from && from == position->range_count && ranges[from - 1].progress == 0)
        from--; /* the steps past the last range continue it */
    size_t to = range_of(position, end);
    step_range made[3];
    size_t count = 0;
    extend(made, &count, first, progress_at(position, first - 1));
    extend(made, &count, end, progress);
    if (to < position->range_count) {
        extend(made, &count, ranges[to].end, ranges[to].progress);
        to++;
    }
    size_t later = position->range_count - to;
    memmove(ranges + from + count, ranges + to, later * sizeof *ranges);
    memcpy(ranges + from, made, count * sizeof *ranges);
    position->range_count = from + count + later;
    return OA_OK;
}

oa_status serve_position_close(serve_position *position, int64_t first, int64_t end,
                               oa_error **err) {
    size_t kept = 0;
    for (size_t i = 0; i < position->mark_count; i++)
        if (position->marks[i].step < first || position->marks[i].step >= end)
            position->marks[kept++] = position->marks[i];
    position->mark_count = kept;
    return set_progress(position, first, end, CLOSED, err);
}

/* Events. */

static int64_t progress_of(const oa_value *event) {
    bool starts = !strcmp(cli_text_at(event, "name"), "node_started");
    return 2 * cli_int_at(oa_value_get(event, "data"), "attempt_index") + (starts ? 1 : 2);
}

static tool_mark mark_of(const oa_value *event) {
    const oa_value *data = oa_value_get(event, "data");
    char kind[64];
    (void)snprintf(kind, sizeof kind, "%s %" PRId64 " ", cli_text_at(event, "name"),
                   cli_int_at(data, "attempt_index"));
    return (tool_mark){cli_int_at(data, "step"),
                       hash_more(hash_of(kind), cli_text_at(data, "tool_call_id"))};
}

static oa_status add_mark(serve_position *position, tool_mark mark, oa_error **err) {
    tool_mark *marks = reallocarray(position->marks, position->mark_count + 1, sizeof *marks);
    OA_TRY(cli_made(marks, err));
    marks[position->mark_count++] = mark;
    position->marks = marks;
    return OA_OK;
}

bool serve_position_has(const serve_position *position, const oa_value *event) {
    const oa_value *data = oa_value_get(event, "data");
    int64_t progress = progress_at(position, cli_int_at(data, "step"));
    if (!oa_value_get(data, "tool"))
        return progress >= progress_of(event);
    tool_mark mark = mark_of(event);
    for (size_t i = 0; i < position->mark_count; i++)
        if (position->marks[i].step == mark.step && position->marks[i].hash == mark.hash)
            return true;
    return progress == CLOSED;
}

oa_status serve_position_add(serve_position *position, const oa_value *event, oa_error **err) {
    const oa_value *data = oa_value_get(event, "data");
    int64_t step = cli_int_at(data, "step");
    position->ended = 0;
    if (oa_value_bool(oa_value_get(event, "closes")))
        return serve_position_close(position, step, step + 1, err);
    if (oa_value_get(data, "tool"))
        return add_mark(position, mark_of(event), err);
    return set_progress(position, step, step + 1, progress_of(event), err);
}

/* As text. */

void serve_position_send_id(const serve_position *position, http_request *request) {
    if (position->range_count + position->mark_count > SERVE_MAX_ID_PARTS)
        return;
    char line[(SERVE_MAX_ID_PARTS + 2) * sizeof ".9223372036854775807-9223372036854775807"];
    size_t used = (size_t)snprintf(line, sizeof line, "id: %08" PRIx32, position->invocation);
    for (size_t i = 0; i < position->range_count; i++) {
        step_range range = position->ranges[i];
        used +=
            (size_t)(range.progress == CLOSED
                         ? snprintf(line + used, sizeof line - used, ".%" PRId64 "-x", range.end)
                         : snprintf(line + used, sizeof line - used, ".%" PRId64 "-%" PRId64,
                                    range.end, range.progress));
    }
    for (size_t i = 0; i < position->mark_count; i++)
        used += (size_t)snprintf(line + used, sizeof line - used, ".%" PRId64 "~%08" PRIx32,
                                 position->marks[i].step, position->marks[i].hash);
    if (position->ended)
        used +=
            (size_t)snprintf(line + used, sizeof line - used, ".%" PRId64 "_end", position->ended);
    (void)snprintf(line + used, sizeof line - used, "\n");
    http_send_text(request, line);
}

/* Moves past it. -1 if there is none. */
static int64_t read_number(const char **at, int base) {
    if (!(base == 10 ? isdigit((unsigned char)**at) : isxdigit((unsigned char)**at)))
        return -1;
    char *end = NULL;
    int64_t number = strtoll(*at, &end, base);
    *at = end;
    return number <= UINT32_MAX ? number : -1;
}

static bool skip(const char **at, const char *text) {
    bool is_there = !strncmp(*at, text, strlen(text));
    *at += is_there ? strlen(text) : 0;
    return is_there;
}

static oa_status refuse(oa_error **err) {
    return oa_fail(err, OA_ERR_INVALID, "Last-Event-ID must be the id of an event, as it was sent");
}

static oa_status read_part(const char **at, serve_position *out, oa_error **err) {
    int64_t number = skip(at, ".") ? read_number(at, 10) : -1;
    if (number < 0 || out->range_count + out->mark_count > SERVE_MAX_ID_PARTS)
        return refuse(err);
    if (skip(at, "_end")) {
        out->ended = number;
        return OA_OK;
    }
    if (skip(at, "~")) {
        int64_t hash = read_number(at, 16);
        return hash < 0 ? refuse(err) : add_mark(out, (tool_mark){number, (uint32_t)hash}, err);
    }
    int64_t first = out->range_count ? out->ranges[out->range_count - 1].end : 0;
    int64_t progress = skip(at, "-x") ? CLOSED : skip(at, "-") ? read_number(at, 10) : -1;
    return progress < 0 || number <= first ? refuse(err)
                                           : set_progress(out, first, number, progress, err);
}

oa_status serve_position_read(const char *id, serve_position *out, oa_error **err) {
    const char *at = id;
    int64_t invocation = read_number(&at, 16);
    if (invocation <= 0 || at - id != 8)
        return refuse(err);
    out->invocation = (uint32_t)invocation;
    while (*at)
        OA_TRY(read_part(&at, out, err));
    return OA_OK;
}
