/* Reads and checks the file of --tokens, and finds the token that a request bears. The server calls
 * it at its start and after each SIGHUP. No error quotes a value that could be a secret. */
#include "tokens.h"

#include "body.h"
#include "options/inputs.h"
#include "spend.h"

#include <ctype.h>
#include <openssl/sha.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS (2 * (size_t)SHA256_DIGEST_LENGTH)

struct serve_tokens {
    atomic_int references;
    oa_value *file;
    oa_value *by_digest, *by_name; /* to an index of `all` */
    bool asks_for_none;
    size_t count;
    serve_token all[]; /* those of the file, and then the one that has no name */
};

static const char *const right_names[] = {"run", "read", "approve"};

const char *serve_right_name(unsigned right) {
    return right_names[__builtin_ctz(right)];
}

serve_tokens *serve_tokens_ref(serve_tokens *tokens) {
    tokens->references++;
    return tokens;
}

void serve_tokens_free(serve_tokens *tokens) {
    if (!tokens || --tokens->references > 0)
        return;
    for (size_t i = 0; i < tokens->count; i++) {
        oa_value_free(tokens->all[i].texts);
        oa_budget_free(tokens->all[i].budget);
    }
    oa_value_free(tokens->file);
    oa_value_free(tokens->by_digest);
    oa_value_free(tokens->by_name);
    free(tokens);
}

size_t serve_tokens_count(const serve_tokens *tokens) {
    return oa_value_count(tokens->file);
}

static void digest_of(const char *text, char out[DIGITS + 1]) {
    unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
    *out = '\0';
    if (SHA256((const unsigned char *)text, strlen(text), digest))
        for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
            (void)snprintf(out + 2 * i, 3, "%02x", digest[i]);
}

static const serve_token *look_up(const serve_tokens *tokens, const oa_value *index,
                                  const char *key) {
    const oa_value *found = key && *key ? oa_value_get(index, key) : NULL;
    return found ? &tokens->all[oa_value_int(found)] : NULL;
}

/* Digests are compared, so the time taken shows neither a token's bytes nor its length. */
const serve_token *serve_token_by_secret(const serve_tokens *tokens, const char *secret) {
    char digest[DIGITS + 1] = "";
    if (tokens->asks_for_none)
        return &tokens->all[0];
    if (secret && *secret)
        digest_of(secret, digest);
    return look_up(tokens, tokens->by_digest, digest);
}

const serve_token *serve_token_by_name(const serve_tokens *tokens, const char *name) {
    return look_up(tokens, tokens->by_name, name);
}

oa_status serve_check_secret(const char *variable, const char *secret, oa_error **err) {
    bool sendable = *secret;
    for (const char *at = secret; *at; at++)
        sendable &= *at > ' ' && *at <= '~';
    if (sendable)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID,
                   "%s is empty, or has a space, a line break or a character that is not ASCII",
                   variable);
}

oa_value *serve_as_text(const oa_value *value) {
    oa_value *text = oa_value_string(value) ? oa_value_ref(value) : NULL;
    return text || oa_value_to_json(value, 0, &text, NULL) == OA_OK ? text : NULL;
}

/* One entry of the file. */

static oa_status check_keys(const oa_value *entry, oa_error **err) {
    static const char *const known[] = {"name", "token_env", "token_sha256",  "metadata",
                                        "can",  "max_runs",  "budget_per_day"};
    if (oa_value_kind(entry) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID,
                       "it must be a map, such as {name: acme, token_env: "
                       "ACME_TOKEN, metadata: {tenant: acme}}");
    const char *stray = serve_stray_key(entry, known, CLI_COUNT(known));
    if (stray)
        return oa_fail(err, OA_ERR_INVALID,
                       "it has the key \"%.20s\", and may have only name, token_env, token_sha256, "
                       "metadata, can, max_runs and budget_per_day",
                       stray);
    /* `metadata:` with its entries indented too little must not give a token that sees all runs. */
    for (size_t i = 0; i < oa_value_count(entry); i++)
        if (oa_value_kind(oa_value_at(entry, i)) == OA_KIND_NULL)
            return oa_fail(err, OA_ERR_INVALID, "\"%s\" has no value",
                           oa_value_string(oa_value_key_at(entry, i)));
    return OA_OK;
}

static oa_status read_name(const oa_value *entry, serve_token *token, oa_error **err) {
    OA_TRY(serve_read_id(entry, "name", &token->name, err));
    if (token->name && *token->name && strlen(token->name) <= SERVE_MAX_TOKEN_NAME_BYTES)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "it needs a \"name\" of 1 to %d bytes",
                   SERVE_MAX_TOKEN_NAME_BYTES);
}

static oa_status read_digest(const oa_value *entry, char out[DIGITS + 1], oa_error **err) {
    const char *variable = NULL;
    const char *digest = NULL;
    OA_TRY(serve_read_id(entry, "token_env", &variable, err));
    OA_TRY(serve_read_id(entry, "token_sha256", &digest, err));
    if (!variable == !digest)
        return oa_fail(err, OA_ERR_INVALID, "it needs either \"token_env\" or \"token_sha256\"");
    const char *secret = variable ? getenv(variable) : NULL;
    if (variable && !secret)
        return oa_fail(err, OA_ERR_INVALID,
                       "\"token_env\" names no variable that was set when the server started");
    if (secret) {
        OA_TRY(serve_check_secret(variable, secret, err));
        digest_of(secret, out);
        return OA_OK;
    }
    if (strlen(digest) != DIGITS || strspn(digest, "0123456789abcdefABCDEF") != DIGITS)
        return oa_fail(err, OA_ERR_INVALID, "\"token_sha256\" must be 64 hexadecimal digits");
    for (size_t i = 0; i <= DIGITS; i++)
        out[i] = (char)tolower((unsigned char)digest[i]);
    return OA_OK;
}

static oa_status read_metadata(const oa_value *entry, serve_token *token, oa_error **err) {
    OA_TRY(serve_read_entry(entry, "metadata", OA_KIND_MAP, &token->metadata, err));
    OA_TRY(oa_metadata_check(token->metadata, err));
    for (size_t i = 0; i < oa_value_count(token->metadata); i++)
        OA_TRY(oa_value_set_take(&token->texts,
                                 oa_value_string(oa_value_key_at(token->metadata, i)),
                                 OA_TEMP(serve_as_text(oa_value_at(token->metadata, i))), err));
    if (!token->texts)
        return OA_OK;
    OA_AUTO(oa_value) json = NULL;
    char digest[DIGITS + 1];
    OA_TRY(oa_value_to_json(token->texts, OA_JSON_SORTED, &json, err));
    digest_of(oa_value_string(json), digest);
    (void)snprintf(token->scope, sizeof token->scope, "~%.16s", digest);
    return cli_made(*digest ? digest : NULL, err);
}

static unsigned right_named(const char *name) {
    for (size_t i = 0; name && i < CLI_COUNT(right_names); i++)
        if (!strcmp(name, right_names[i]))
            return 1U << i;
    return 0;
}

static oa_status read_rights(const oa_value *entry, serve_token *token, oa_error **err) {
    const oa_value *listed = NULL;
    OA_TRY(serve_read_entry(entry, "can", OA_KIND_LIST, &listed, err));
    token->rights = listed ? 0 : SERVE_RUN | SERVE_READ;
    for (size_t i = 0; i < oa_value_count(listed); i++) {
        unsigned right = right_named(oa_value_string(oa_value_at(listed, i)));
        if (!right)
            return oa_fail(err, OA_ERR_INVALID, "\"can\" may list only run, read and approve");
        token->rights |= right;
    }
    return OA_OK;
}

static oa_status read_limits(const serve_server *server, const oa_value *entry, serve_token *token,
                             oa_error **err) {
    const oa_value *runs = oa_value_get(entry, "max_runs");
    if (runs && (oa_value_kind(runs) != OA_KIND_INT || oa_value_int(runs) < 1))
        return oa_fail(err, OA_ERR_INVALID, "\"max_runs\" must be a whole number from 1");
    token->max_runs = (uint64_t)oa_value_int(runs);
    const oa_value *budget = oa_value_get(entry, "budget_per_day");
    if (!budget)
        return OA_OK;
    bool is_number = oa_value_kind(budget) == OA_KIND_INT || oa_value_kind(budget) == OA_KIND_FLOAT;
    token->budget_per_day = oa_value_float(budget);
    if (!is_number || !(token->budget_per_day >= 0 && token->budget_per_day <= OA_BATCH_MAX_BUDGET))
        return oa_fail(err, OA_ERR_INVALID, "\"budget_per_day\" must be a number from 0 to %.0f",
                       OA_BATCH_MAX_BUDGET);
    return serve_open_budget(server, token, err);
}

static oa_status add_to_index(oa_value **index, const char *key, size_t position, const char *what,
                              oa_error **err) {
    const oa_value *earlier = oa_value_get(*index, key);
    if (earlier)
        return oa_fail(err, OA_ERR_INVALID, "it has the same %s as token %d", what,
                       (int)oa_value_int(earlier) + 1);
    return oa_value_set_take(index, key, OA_TEMP(oa_value_new_int((int64_t)position)), err);
}

static oa_status read_token(const serve_server *server, serve_tokens *tokens, oa_error **err) {
    size_t position = tokens->count++;
    const oa_value *entry = oa_value_at(tokens->file, position);
    serve_token *token = &tokens->all[position];
    char digest[DIGITS + 1];
    OA_TRY(check_keys(entry, err));
    OA_TRY(read_name(entry, token, err));
    OA_TRY(read_digest(entry, digest, err));
    OA_TRY(read_metadata(entry, token, err));
    OA_TRY(read_rights(entry, token, err));
    OA_TRY(read_limits(server, entry, token, err));
    OA_TRY(add_to_index(&tokens->by_name, token->name, position, "name", err));
    return add_to_index(&tokens->by_digest, digest, position, "secret", err);
}

/* The whole set. */

static oa_status add_nameless(const serve_settings *settings, serve_tokens *tokens,
                              oa_error **err) {
    if (settings->tokens_path && !settings->token)
        return OA_OK;
    size_t position = tokens->count++;
    tokens->all[position].rights = SERVE_ALL_RIGHTS;
    tokens->asks_for_none = !settings->token;
    if (tokens->asks_for_none)
        return OA_OK;
    char digest[DIGITS + 1];
    digest_of(settings->token, digest);
    oa_status status = add_to_index(&tokens->by_digest, digest, position, "secret", err);
    return status ? oa_error_wrap(err, status, "OA_SERVE_TOKEN") : OA_OK;
}

static oa_status read_all(const serve_server *server, const oa_value *file, serve_tokens **out,
                          oa_error **err) {
    size_t count = oa_value_count(file);
    if (server->settings.tokens_path &&
        (oa_value_kind(file) != OA_KIND_LIST || count > SERVE_MAX_TOKENS))
        return oa_fail(err, OA_ERR_INVALID,
                       "it must be a list of at most %d tokens, each of which begins with \"- \"",
                       SERVE_MAX_TOKENS);
    OA_AUTO(serve_tokens) tokens = calloc(1, sizeof *tokens + (count + 1) * sizeof(serve_token));
    OA_TRY(cli_made(tokens, err));
    tokens->references = 1;
    tokens->file = oa_value_ref(file);
    for (size_t i = 0; i < count; i++) {
        oa_status status = read_token(server, tokens, err);
        const char *name = cli_text_at(oa_value_at(file, i), "name");
        if (status)
            return oa_error_wrap(err, status, "token %zu (%.100s)", i + 1, name ? name : "no name");
    }
    OA_TRY(add_nameless(&server->settings, tokens, err));
    for (size_t i = 0; server->store && i < server->pipeline_count; i++)
        OA_TRY(serve_check_sharing(&server->pipelines[i], tokens->all, tokens->count, err));
    *out = OA_MOVE(tokens);
    return OA_OK;
}

oa_status serve_tokens_load(const serve_server *server, serve_tokens **out, oa_error **err) {
    const char *path = server->settings.tokens_path;
    OA_AUTO(oa_value) file = NULL;
    if (path)
        OA_TRY(cli_read_yaml_file(path, &file, err));
    oa_status status = read_all(server, file, out, err);
    return status && path ? oa_error_wrap(err, status, "%s", path) : status;
}
