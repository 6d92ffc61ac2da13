/* Parses a request's body as JSON, and reads its entries with their types checked. The handlers in
 * runs.c and chat.c call it, once the whole body has arrived. */
#include "body.h"

#include "failure.h"

#include <inttypes.h>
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
        return oa_fail_with(
            err, OA_ERR_LIMIT,
            &(oa_error_options){.category = serve_default_category(HTTP_ENTITYTOOLARGE)},
            "there are more than %" PRIu64 " values; see --max-body-bytes", most);
    if (found.values <= SERVE_FEW_VALUES)
        return oa_value_parse_json(text, length, out, err);
    pthread_mutex_lock(&parsing_many);
    oa_status status = oa_value_parse_json(text, length, out, err);
    pthread_mutex_unlock(&parsing_many);
    return status;
}

oa_status serve_read_body(serve_exchange *exchange, oa_value **out, oa_error **err) {
    size_t length = evbuffer_get_length(exchange->body);
    if (length == 0)
        return oa_fail(err, OA_ERR_INVALID, "the body is empty; send a JSON object, such as {}");
    const char *text = (const char *)evbuffer_pullup(exchange->body, -1);
    OA_TRY(cli_made(text, err));
    oa_status status = parse(exchange->server, text, length, out, err);
    evbuffer_drain(exchange->body, length);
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
