/* Parses a request's body as JSON, and reads its entries with their types checked. The handlers in
 * runs.c and chat.c call it, once the whole body has arrived. */
#include "body.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

typedef struct shape {
    uint64_t values; /* an empty list or map counts twice */
    int64_t depth;
} shape;

/* It takes the text for JSON, and leaves mistakes to the parser. */
static shape measure(const char *text, size_t length) {
    shape found = {.values = 1};
    int64_t depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < length; i++) {
        char byte = text[i];
        quoted ^= byte == '"';
        if (quoted) {
            i += byte == '\\';
            continue;
        }
        bool opens = byte == '[' || byte == '{';
        depth += opens - (byte == ']' || byte == '}');
        found.depth = MAX(found.depth, depth);
        found.values += opens || byte == ',';
    }
    return found;
}

static oa_status parse(const serve_server *server, const char *text, size_t length, oa_value **out,
                       oa_error **err) {
    static pthread_mutex_t parsing_many = PTHREAD_MUTEX_INITIALIZER;
    shape found = measure(text, length);
    uint64_t most = MAX(server->settings.max_body_bytes / SERVE_BYTES_PER_VALUE, SERVE_FEW_VALUES);
    if (found.depth > SERVE_MAX_JSON_DEPTH)
        return oa_fail(err, OA_ERR_LIMIT, "lists and maps are nested more than %d deep",
                       SERVE_MAX_JSON_DEPTH);
    if (found.values > most)
        return oa_fail_with(err, OA_ERR_LIMIT,
                            &(oa_error_options){.category = http_category(HTTP_TOO_LARGE)},
                            "there are more than %" PRIu64 " values; see --max-body-bytes", most);
    if (found.values <= SERVE_FEW_VALUES)
        return oa_value_parse_json(text, length, out, err);
    pthread_mutex_lock(&parsing_many);
    oa_status status = oa_value_parse_json(text, length, out, err);
    pthread_mutex_unlock(&parsing_many);
    return status;
}

oa_status serve_read_body(http_request *request, oa_value **out, oa_error **err) {
    size_t length = evbuffer_get_length(http_body(request));
    if (length == 0)
        return oa_fail(err, OA_ERR_INVALID, "the body is empty; send a JSON object, such as {}");
    const char *text = (const char *)evbuffer_pullup(http_body(request), -1);
    OA_TRY(cli_made(text, err));
    oa_status status = parse(http_host_data(request), text, length, out, err);
    evbuffer_drain(http_body(request), length);
    if (status)
        return oa_error_wrap(err, status, "the body");
    if (oa_value_kind(*out) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "the body must be a JSON object, and is of type %s",
                       oa_kind_name(oa_value_kind(*out)));
    return OA_OK;
}

oa_status serve_read_entry(const oa_value *map, const char *key, oa_kind kind, const oa_value **out,
                           oa_error **err) {
    const oa_value *entry = oa_value_get(map, key);
    *out = oa_value_kind(entry) == kind ? entry : NULL;
    if (*out || oa_value_kind(entry) == OA_KIND_NULL)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "\"%s\" must be of type %s, not %s", key,
                   oa_kind_name(kind), oa_kind_name(oa_value_kind(entry)));
}

oa_status serve_read_id(const oa_value *map, const char *key, const char **out, oa_error **err) {
    const oa_value *id = NULL;
    OA_TRY(serve_read_entry(map, key, OA_KIND_STRING, &id, err));
    if (!id)
        return OA_OK;
    if (strlen(oa_value_string(id)) != oa_value_count(id))
        return oa_fail(err, OA_ERR_INVALID, "\"%s\" holds a NUL", key);
    *out = oa_value_string(id);
    return OA_OK;
}

bool serve_is_one_of(const char *text, const char *const *known, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(text, known[i]))
            return true;
    return false;
}

const char *serve_stray_key(const oa_value *map, const char *const *known, size_t count) {
    for (size_t i = 0; i < oa_value_count(map); i++) {
        const oa_value *key = oa_value_key_at(map, i);
        if (strlen(oa_value_string(key)) != oa_value_count(key) ||
            !serve_is_one_of(oa_value_string(key), known, count))
            return oa_value_string(key);
    }
    return NULL;
}

oa_status serve_require_store(const serve_server *server, const char *what, oa_error **err) {
    if (server->store)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "%s needs a store, and this server's is \"none\"", what);
}

oa_status serve_set_session(serve_run *run, const char *session_id, oa_error **err) {
    if (!session_id)
        return OA_OK;
    if (!*session_id)
        return oa_fail(err, OA_ERR_INVALID, "the session id is empty");
    OA_TRY(serve_require_store(run->server, "a session", err));
    OA_TRY(serve_run_keep_text(run, session_id, &run->options.session_id, err));
    if (strcmp(session_id, run->options.session_id) != 0)
        return oa_fail(err, OA_ERR_INVALID, "the session id is not UTF-8");
    return OA_OK;
}
