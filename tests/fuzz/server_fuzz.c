/* The input is read as the file of `oa serve --tokens`, and as a client's Last-Event-ID. The
 * functions that those parsers call in the rest of the server are played here. */
#include "fuzz.h"

#include "options/inputs.h"
#include "server/live_run.h"
#include "server/spend.h"
#include "server/streams/position.h"

#include <stdlib.h>
#include <string.h>

static fuzz_input given;
static oa_value *sent_id;

oa_status cli_read_yaml_file(const char *path, oa_value **out, oa_error **err) {
    return oa_value_parse_yaml(given.bytes, given.length, out, err);
}

oa_status serve_open_budget(const serve_server *server, serve_token *token, oa_error **err) {
    return OA_OK;
}

void http_send_text(http_request *request, const char *text) {
    sent_id = oa_value_new_text(text + strlen("id: "), strlen(text) - strlen("id: \n"));
}

#define UNREACHED(declaration)                            \
    declaration {                                         \
        report("no parser calls it", __FILE__, __LINE__); \
    }

UNREACHED(void *http_host_data(const http_request *request))
UNREACHED(struct evbuffer *http_body(const http_request *request))
UNREACHED(const char *http_category(int status))
UNREACHED(oa_status serve_run_keep_text(serve_run *run, const char *text, const char **out,
                                        oa_error **err))

static void read_tokens(void) {
    REQUIRE(clearenv() == 0 && setenv("T", "0123456789abcdef0123456789abcdef", 1) == 0);
    serve_server server = {.settings.tokens_path = "tokens.yaml"};
    OA_AUTO(serve_tokens) tokens = NULL;
    if (!accepted(serve_tokens_load(&server, &tokens, ERR)))
        return;
    REQUIRE(serve_token_by_secret(tokens, "another") == NULL);
    const serve_token *token = serve_token_by_secret(tokens, getenv("T"));
    REQUIRE(!token || serve_token_by_name(tokens, token->name) == token);
}

/* The id that is sent after reading this one, or NULL. */
static oa_value *read_and_send(const oa_value *id, const oa_value *event) {
    __attribute__((cleanup(serve_position_clear))) serve_position position = {0};
    if (!accepted(serve_position_read(oa_value_string(id), &position, ERR)))
        return NULL;
    if (!serve_position_has(&position, event))
        REQUIRE(serve_position_add(&position, event, ERR) == OA_OK);
    REQUIRE(serve_position_has(&position, event));
    serve_position_send_id(&position, NULL);
    return OA_MOVE(sent_id);
}

void fuzz(fuzz_input input) {
    given = input;
    read_tokens();
    OA_AUTO(oa_value) id = text_of(input);
    OA_AUTO(oa_value) event =
        oa_value_pack("{s:s, s:{s:i}}", "name", "node_started", "data", "step", 5);
    OA_AUTO(oa_value) once = read_and_send(id, event);
    OA_AUTO(oa_value) twice = once ? read_and_send(once, event) : NULL;
    REQUIRE(!once || oa_value_equal(once, twice));
}
