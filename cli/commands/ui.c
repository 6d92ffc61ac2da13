/* `oa ui`: loads the files, makes a token, and serves the page until a signal arrives. main.c calls
 * it. With no file the store must exist already. */
#include "server/ui/ui.h"
#include "options/stores.h"
#include "server/routes.h"
#include "signals.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#define DEFAULT_PORT "8484"

enum {
    MAX_FILES = 64,
    MAX_PORT = 65535,
    TOKEN_BYTES = 16
};

typedef struct files {
    oa_pipeline *pipelines[MAX_FILES];
    size_t count;
} files;

static void files_clear(files *self) {
    for (size_t i = 0; i < self->count; i++)
        oa_pipeline_free(self->pipelines[i]);
}

static const char *name_of(const oa_pipeline *pipeline) {
    return cli_text_at(oa_pipeline_describe(pipeline), "name");
}

static oa_status load_files(const cli_arguments *arguments, oa_store *store, files *self,
                            oa_error **err) {
    if (cli_operand(arguments, MAX_FILES))
        return oa_fail(err, OA_ERR_LIMIT, "at most %d files can be served", MAX_FILES);
    for (size_t i = 0; cli_operand(arguments, i); i++) {
        OA_TRY(oa_pipeline_load(cli_operand(arguments, i), &(oa_pipeline_options){.store = store},
                                &self->pipelines[i], err));
        self->count++;
        for (size_t j = 0; j < i; j++)
            if (!strcmp(name_of(self->pipelines[i]), name_of(self->pipelines[j])))
                return oa_fail(err, OA_ERR_INVALID,
                               "%s and %s both have the name \"%s\", so their runs cannot be told "
                               "apart: give only one of them",
                               cli_operand(arguments, j), cli_operand(arguments, i),
                               name_of(self->pipelines[i]));
    }
    return OA_OK;
}

static oa_status open_store(const cli_arguments *arguments, oa_store **out, oa_error **err) {
    if (cli_operand(arguments, 0) && !cli_wants_no_store(arguments))
        return cli_open_pipeline_store(arguments, (oa_pipeline_options){0}, out, err);
    OA_TRY(cli_open_store_unchanged(arguments, out, err));
    return *out ? OA_OK
                : oa_fail(
                      err, OA_ERR_NOT_FOUND,
                      "this folder has no store yet: name a pipeline file to run, or see --store");
}

static oa_status read_port(const cli_arguments *arguments, const char **out, oa_error **err) {
    uint64_t port = 0;
    *out = cli_value(arguments, "port") ? cli_value(arguments, "port") : DEFAULT_PORT;
    if (!strcmp(*out, "0") || (!cli_read_count(arguments, "port", &port, NULL) && port <= MAX_PORT))
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "--port must be a whole number from 0 to %d", MAX_PORT);
}

static oa_status make_token(char token[2 * TOKEN_BYTES + 1], oa_error **err) {
    unsigned char bytes[TOKEN_BYTES];
    if (getentropy(bytes, sizeof bytes) != 0)
        return oa_fail(err, OA_ERR_IO, "cannot make a token: %s", strerror(errno));
    for (size_t i = 0; i < sizeof bytes; i++)
        (void)snprintf(token + 2 * i, sizeof "ff", "%02x", bytes[i]);
    return OA_OK;
}

static oa_status serve_page(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    static const http_route *const tables[] = {serve_run_routes, ui_routes, NULL};
    char token[2 * TOKEN_BYTES + 1];
    serve_settings settings = {.host = "127.0.0.1",
                               .tables = tables,
                               .token = token,
                               .max_runs = SERVE_DEFAULT_MAX_RUNS,
                               .max_body_bytes = SERVE_DEFAULT_MAX_BODY_BYTES,
                               .header_timeout_s = SERVE_DEFAULT_HEADER_TIMEOUT_S,
                               .shutdown_timeout_s = SERVE_DEFAULT_SHUTDOWN_TIMEOUT_S,
                               .reveal_error_message = true,
                               .serves_page = true};
    OA_AUTO(oa_store) store = NULL;
    __attribute__((cleanup(files_clear))) files loaded = {0};
    const oa_cancel *stop = NULL;
    OA_TRY(read_port(arguments, &settings.port, err));
    OA_TRY(make_token(token, err));
    OA_TRY(open_store(arguments, &store, err));
    OA_TRY(load_files(arguments, store, &loaded, err));
    OA_TRY(cli_catch_signals(&stop, err));
    OA_TRY(serve_pipelines((const oa_pipeline *const *)loaded.pipelines, loaded.count, store,
                           &settings, stop, err));
    *exit_status = cli_signal_exit_status();
    return OA_OK;
}

static const cli_option options[] = {
    {"port", "N", "The port on loopback, or 0 for any that is free (default: " DEFAULT_PORT ")"},
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_ui_command = {
    .name = "ui",
    .operands = "[FILE]...",
    .summary = "Open runs, approvals, batches and evaluations in a browser",
    .example = "oa ui triage.yaml",
    .options = options,
    .run = serve_page,
};
