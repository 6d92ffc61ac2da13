/* `oa serve`: reads the server's settings, loads the file and serves it until a signal arrives.
 * main.c calls it. The files in server/ assume that the settings were checked here. */
#include "options/inputs.h"
#include "options/stores.h"
#include "server/routes.h"
#include "server/tokens.h"
#include "signals.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PORT = 65535,
    MAX_RUNS = 1000000,
    MAX_BODY_BYTES = 1 << 30,
    MAX_TIMEOUT_S = 86400
};

static const char *value_or(const cli_arguments *arguments, const char *option,
                            const char *fallback) {
    return cli_value(arguments, option) ? cli_value(arguments, option) : fallback;
}

/* If the option was not given, `*out` stays as it was. */
static oa_status read_between(const cli_arguments *arguments, const char *option, uint64_t least,
                              uint64_t most, uint64_t *out, oa_error **err) {
    if (!strcmp(value_or(arguments, option, ""), "0"))
        *out = 0;
    else if (cli_read_count(arguments, option, out, NULL) != OA_OK)
        *out = UINT64_MAX;
    if (*out >= least && *out <= most)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "--%s must be a whole number from %" PRIu64 " to %" PRIu64,
                   option, least, most);
}

static oa_status read_origins(const cli_arguments *arguments, const serve_settings *settings,
                              oa_value **out, oa_error **err) {
    for (size_t i = 0; cli_value_at(arguments, "cors", i); i++) {
        const char *origin = cli_value_at(arguments, "cors", i);
        if (http_check_origin(origin, err) != OA_OK)
            return oa_error_wrap(err, OA_ERR_INVALID, "--cors");
        if (!strcmp(origin, "*") && !settings->token && !settings->tokens_path)
            return oa_fail(err, OA_ERR_INVALID,
                           "--cors '*' would let any web page start, read and approve runs; name "
                           "the origin, set OA_SERVE_TOKEN or give --tokens");
        OA_TRY(oa_value_append_take(out, OA_TEMP(oa_value_new_string(origin)), err));
    }
    return OA_OK;
}

static oa_status read_settings(const cli_arguments *arguments, serve_settings *out,
                               oa_error **err) {
    static const http_route *const tables[] = {serve_run_routes, serve_other_routes, NULL};
    *out = (serve_settings){.host = value_or(arguments, "host", "127.0.0.1"),
                            .port = value_or(arguments, "port", "8080"),
                            .tables = tables,
                            .token = getenv("OA_SERVE_TOKEN"),
                            .tokens_path = cli_value(arguments, "tokens"),
                            .reveal_error_message =
                                cli_value(arguments, "reveal-error-message") != NULL,
                            .max_runs = SERVE_DEFAULT_MAX_RUNS,
                            .max_body_bytes = SERVE_DEFAULT_MAX_BODY_BYTES,
                            .header_timeout_s = SERVE_DEFAULT_HEADER_TIMEOUT_S,
                            .shutdown_timeout_s = SERVE_DEFAULT_SHUTDOWN_TIMEOUT_S};
    OA_TRY(read_between(arguments, "port", 0, MAX_PORT, &(uint64_t){0}, err));
    OA_TRY(read_between(arguments, "max-runs", 1, MAX_RUNS, &out->max_runs, err));
    OA_TRY(read_between(arguments, "max-body-bytes", 1, MAX_BODY_BYTES, &out->max_body_bytes, err));
    OA_TRY(
        read_between(arguments, "header-timeout", 1, MAX_TIMEOUT_S, &out->header_timeout_s, err));
    OA_TRY(read_between(arguments, "shutdown-timeout", 0, MAX_TIMEOUT_S, &out->shutdown_timeout_s,
                        err));
    OA_TRY(cli_read_count(arguments, "max-steps", &out->max_steps, err));
    return out->token ? serve_check_secret("OA_SERVE_TOKEN", out->token, err) : OA_OK;
}

static oa_status serve(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    serve_settings settings;
    OA_AUTO(oa_value) metadata = NULL;
    OA_AUTO(oa_value) origins = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    const oa_cancel *stop = NULL;
    OA_TRY(read_settings(arguments, &settings, err));
    OA_TRY(cli_read_metadata(arguments, &metadata, err));
    OA_TRY(read_origins(arguments, &settings, &origins, err));
    OA_AUTO(serve_notifier) notifier = NULL;
    if (cli_value(arguments, "notify"))
        OA_TRY(serve_notifier_new(cli_value(arguments, "notify"),
                                  getenv(SERVE_NOTIFY_SECRET_VARIABLE), &notifier, err));
    settings.notifier = notifier;
    settings.metadata = metadata;
    settings.origins = origins;
    OA_TRY(cli_load_pipeline(arguments, (oa_pipeline_options){0}, &pipeline, err));
    OA_TRY(cli_catch_signals(&stop, err));
    OA_TRY(serve_pipelines(&(const oa_pipeline *){pipeline}, 1,
                           oa_graph_checkpointer(oa_pipeline_graph(pipeline)), &settings, stop,
                           err));
    *exit_status = cli_signal_exit_status();
    return OA_OK;
}

static const cli_option options[] = {
    {"host", "ADDRESS", "Where to listen; beyond loopback needs a token (default: 127.0.0.1)"},
    {"port", "N", "The port, or 0 for any that is free (default: 8080)"},
    {"tokens", "PATH", "A YAML list of tokens, each with its tenant and rights; SIGHUP rereads it"},
    {"cors", "ORIGIN", "Let the pages of this origin call the server", CLI_REPEATED},
    {"notify", "URL", "Post here when a run waits or ends, signed with OA_NOTIFY_SECRET"},
    {"max-runs", "N", "Answer 429 while this many runs are in flight (default: 1024)"},
    {"max-body-bytes", "N", "Answer 413 to a larger body (default: 8388608)"},
    {"header-timeout", "SECONDS", "Answer 408 to a request that is slower (default: 10)"},
    {"shutdown-timeout", "SECONDS", "On SIGTERM, save the runs that take longer (default: 15)"},
    {"reveal-error-message", NULL, "Add a provider's or a tool's own text to error replies"},
    {"max-steps", "N", "Fail a run after this many steps in any one graph (default: 10000)"},
    CLI_META_OPTIONS,
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_serve_command = {
    .name = "serve",
    .operands = "FILE",
    .summary = "Serve a pipeline over HTTP, also to any OpenAI client",
    .example = "oa serve chat.yaml --port 8080",
    .options = options,
    .run = serve,
};
