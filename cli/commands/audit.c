#include "backends.h"
#include "probe.h"
#include "span_log.h"
#include "stores.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <string.h>

#define ROW "  %-16s %-9s %-6s %-26s %s\n"

static bool is_channel(const oa_value *channel, const char *name) {
    return !strcmp(cli_text_at(channel, "channel"), name);
}

/* The variable that turns off the signal by which a channel would travel, or NULL.
 * @param signals From oa_exporter_describe(). NULL if there is no exporter yet. */
static const char *cut_off_by(const oa_value *channel, const oa_value *signals) {
    bool logs = !signals || oa_value_get(signals, "logs");
    bool traces = !signals || oa_value_get(signals, "traces");
    if (is_channel(channel, "logs"))
        return logs ? NULL : "OTEL_LOGS_EXPORTER";
    return traces || (logs && is_channel(channel, "caller_metadata")) ? NULL
                                                                      : "OTEL_TRACES_EXPORTER";
}

static bool is_sent(const oa_value *channel, const oa_value *signals) {
    return oa_value_bool(oa_value_get(channel, "sent")) && !cut_off_by(channel, signals);
}

static void print_channel(const oa_value *channel, const oa_value *signals) {
    bool sent = is_sent(channel, signals);
    bool allowed = oa_value_bool(oa_value_get(channel, "sent"));
    const char *setting =
        allowed && !sent ? cut_off_by(channel, signals) : cli_text_at(channel, "setting");
    /* Only a C program can give hooks, and their two names would not fit. */
    if (setting && is_channel(channel, "state_hooks"))
        setting = "hooks, in C only";
    int64_t bytes = oa_value_int(oa_value_get(channel, "cap"));
    char cap[sizeof "9223372036854775807"];
    (void)snprintf(cap, sizeof cap, "%" PRId64, bytes);
    const char *shown_cap = bytes ? cap : "none";
    printf(ROW, cli_text_at(channel, "channel"), sent ? "SENT" : "withheld", sent ? shown_cap : "-",
           setting ? setting : "no setting", cli_text_at(channel, "description"));
}

static void print_channels(const oa_value *channels, const oa_value *signals, bool is_otel) {
    bool exception_text = false;
    printf("\n" ROW, "CHANNEL", "STATUS", "CAP", "DECIDED BY", "WHAT IT IS");
    for (size_t i = 0; i < oa_value_count(channels); i++) {
        const oa_value *channel = oa_value_at(channels, i);
        print_channel(channel, signals);
        exception_text |= is_otel && is_channel(channel, "error_text") && is_sent(channel, signals);
    }
    if (exception_text)
        puts("\n  ! A failed span's exception event has the error's own text, which may quote a\n"
             "    prompt or a reply, whatever disable_provider_payload says. To withhold it:\n"
             "      telemetry: {otel: {disable_exception_message: true}}");
}

static void print_destinations(const oa_value *signals, const oa_value *settings) {
    for (size_t i = 0; i < oa_value_count(signals); i++) {
        const oa_value *route = oa_value_at(signals, i);
        const char *signal = oa_value_string(oa_value_key_at(signals, i));
        if (!strcmp(signal, "metrics") && !oa_value_bool(oa_value_get(settings, "enable_metrics")))
            continue;
        printf("  %s go to ", signal);
        cli_put_safe(cli_text_at(route, "endpoint"), stdout);
        printf(" (%s)\n", cli_text_at(route, "protocol"));
    }
}

/* @param[out] tracer The exporter, if there is one that sends spans.
 * @param[out] broken Set if the backend's variables cannot be used. */
static oa_status audit_backend(const cli_backend *backend, const oa_pipeline *pipeline,
                               oa_sink **tracer, bool *broken, oa_error **err) {
    const oa_value *settings = cli_backend_settings(backend, pipeline);
    if (!settings) {
        printf("%s: off\n  The file has `%s: false`, so nothing is sent.\n\n", backend->name,
               backend->key);
        return OA_OK;
    }
    OA_AUTO(oa_sink) sink = NULL;
    OA_AUTO(oa_error) problem = NULL;
    OA_AUTO(oa_value) signals = NULL;
    OA_AUTO(oa_value) channels = NULL;
    /* No sampler is to drop the one span of --send. */
    *broken |= backend->open(&(oa_exporter_options){.sample_ratio = 1}, &sink, &problem) != OA_OK;
    OA_TRY(backend->describe(settings, &channels, err));
    printf("%s: %s\n", backend->name, sink ? "on" : "off");
    if (sink) {
        OA_TRY(oa_exporter_describe(sink, &signals, err));
        print_destinations(signals, settings);
    } else if (problem) {
        fputs("  Nothing is sent: ", stdout);
        cli_put_safe(oa_error_summary(problem), stdout);
        puts(".\n  Once that is put right, this is what would be.");
    } else {
        printf("  Nothing is sent. This is what would be, once on (%s).\n", backend->variables);
    }
    print_channels(channels, signals, backend == &cli_backends[CLI_OTEL]);
    putchar('\n');
    *tracer = oa_value_get(signals, "traces") ? OA_MOVE(sink) : NULL;
    return OA_OK;
}

static oa_status audit_store(const cli_arguments *arguments, oa_error **err) {
    const char *name = cli_store_name(arguments);
    fputs("The store: ", stdout);
    cli_put_safe(name ? name : "none, so nothing is kept", stdout);
    putchar('\n');
    if (!name)
        return OA_OK;
    OA_AUTO(oa_value) channels = NULL;
    OA_TRY(oa_otel_options_describe(&cli_span_log_options, &channels, err));
    fputs("  Runs and sessions hold WHOLE STATES, and so any prompt, reply or tool result that is\n"
          "  written to one, whatever the flags say. Of the channels, the spans for `oa trace` "
          "hold\n  only:",
          stdout);
    for (size_t i = 0; i < oa_value_count(channels); i++) {
        const oa_value *channel = oa_value_at(channels, i);
        if (is_sent(channel, NULL) && !is_channel(channel, "logs")) /* a span is no log record */
            printf(" %s", cli_text_at(channel, "channel"));
    }
    puts("\n  `oa prune` removes both.");
    return OA_OK;
}

static oa_status probe(oa_sink *const tracers[CLI_BACKENDS], bool *failed, oa_error **err) {
    size_t sent = 0;
    putchar('\n');
    (void)fflush(stdout);
    oa_set_log_handler(NULL, NULL); /* or the exporters would report the answers too */
    for (size_t i = 0; i < CLI_BACKENDS; i++) {
        sent += tracers[i] != NULL;
        if (tracers[i])
            OA_TRY(cli_probe_send(tracers[i], err));
    }
    for (size_t i = 0; i < CLI_BACKENDS; i++) {
        bool accepted = true;
        if (tracers[i])
            OA_TRY(cli_probe_report(tracers[i], cli_backends[i].name, &accepted, err));
        *failed |= !accepted;
    }
    if (sent == 0)
        puts("No span was sent, since no backend is on.");
    *failed |= sent == 0;
    return OA_OK;
}

static void free_tracers(oa_sink *(*tracers)[CLI_BACKENDS]) {
    for (size_t i = 0; i < CLI_BACKENDS; i++)
        oa_sink_free((*tracers)[i]);
}

static oa_status audit(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_TRY(oa_pipeline_load(cli_operand(arguments, 0),
                            &(oa_pipeline_options){.allow_missing_functions = OA_ON}, &pipeline,
                            err));
    __attribute__((cleanup(free_tracers))) oa_sink *tracers[CLI_BACKENDS] = {0};
    bool failed = false;
    for (size_t i = 0; i < CLI_BACKENDS; i++)
        OA_TRY(audit_backend(&cli_backends[i], pipeline, &tracers[i], &failed, err));
    OA_TRY(audit_store(arguments, err));
    puts("\nA cap is in bytes for each value, and payload_byte_cap sets it. A backend that is on "
         "also\n"
         "gets names, ids, times, token counts and cost. Models and tools get what nodes give "
         "them.");
    if (!cli_value(arguments, "send"))
        return OA_OK;
    OA_TRY(probe(tracers, &failed, err));
    *exit_status = failed ? CLI_EXIT_FAILED : CLI_EXIT_OK;
    return OA_OK;
}

static const cli_option options[] = {
    {"send", NULL, "Also send each backend one harmless span, and report the answer"},
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_audit_command = {
    .name = "audit",
    .operands = "FILE",
    .summary = "Show what each telemetry backend would be sent, and why",
    .example = "oa audit triage.yaml --send",
    .options = options,
    .run = audit,
};
