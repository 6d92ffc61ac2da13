/* `oa audit`: prints oa_telemetry_audit() as a table for each backend, and with --send the answers
 * to oa_telemetry_probe(). main.c calls it. It opens no store. */
#include "options/stores.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <string.h>

#define ROW "  %-16s %-9s %-6s %-26s %s\n"

static bool text_is(const oa_value *map, const char *key, const char *text) {
    return !strcmp(cli_text_at(map, key), text);
}

static bool is_sent(const oa_value *channel) {
    return oa_value_bool(oa_value_get(channel, "sent"));
}

static bool is_masked(const oa_value *channel) {
    return is_sent(channel) && oa_value_bool(oa_value_get(channel, "masked"));
}

static void print_channel(const oa_value *channel) {
    bool sent = is_sent(channel);
    const char *setting = cli_text_at(channel, "setting");
    /* Only a C program can give hooks, and their two names would not fit. */
    if (setting && text_is(channel, "channel", "state_hooks"))
        setting = "hooks, in C only";
    int64_t bytes = oa_value_int(oa_value_get(channel, "cap"));
    char cap[sizeof "9223372036854775807"];
    (void)snprintf(cap, sizeof cap, "%" PRId64, bytes);
    const char *shown_cap = bytes ? cap : "none";
    const char *status = is_masked(channel) ? "MASKED" : sent ? "SENT" : "withheld";
    printf(ROW, cli_text_at(channel, "channel"), status, sent ? shown_cap : "-",
           setting ? setting : "no setting", cli_text_at(channel, "description"));
}

static void explain_error_text(const oa_value *channel) {
    if (is_masked(channel))
        puts("\n  A failed span's exception event has the error's own text. Passages that quote "
             "the\n"
             "  call's messages, reply, arguments or documents are masked; a paraphrase is not.");
    else
        puts("\n  ! A failed span's exception event has the error's own text, VERBATIM, which may\n"
             "    quote a prompt or a reply.");
    puts("  To send no error text:  telemetry: {otel: {disable_exception_message: true}}");
}

static void print_channels(const oa_value *channels, bool is_otel) {
    const oa_value *error_text = NULL;
    printf("\n" ROW, "CHANNEL", "STATUS", "CAP", "DECIDED BY", "WHAT IT IS");
    for (size_t i = 0; i < oa_value_count(channels); i++) {
        const oa_value *channel = oa_value_at(channels, i);
        print_channel(channel);
        if (text_is(channel, "channel", "error_text"))
            error_text = channel;
    }
    if (is_otel && is_sent(error_text))
        explain_error_text(error_text);
}

static void print_destinations(const oa_value *signals) {
    for (size_t i = 0; i < oa_value_count(signals); i++) {
        const oa_value *route = oa_value_at(signals, i);
        printf("  %s go to ", oa_value_string(oa_value_key_at(signals, i)));
        cli_put_safe(cli_text_at(route, "endpoint"), stdout);
        printf(" (%s)\n", cli_text_at(route, "protocol"));
    }
}

static void print_backend(const char *key, const oa_value *backend) {
    bool on = text_is(backend, "status", "on");
    printf("%s: %s\n", cli_text_at(backend, "name"), on ? "on" : "off");
    if (text_is(backend, "status", "disabled")) {
        printf("  The file has `%s: false`, so nothing is sent.\n\n", key);
        return;
    }
    if (on) {
        print_destinations(oa_value_get(backend, "signals"));
    } else if (text_is(backend, "status", "broken")) {
        fputs("  Nothing is sent: ", stdout);
        cli_put_safe(cli_text_at(backend, "problem"), stdout);
        puts(".\n  Once that is put right, this is what would be.");
    } else {
        printf("  Nothing is sent. This is what would be, once on (%s).\n",
               cli_text_at(backend, "variables"));
    }
    print_channels(oa_value_get(backend, "channels"), !strcmp(key, "otel"));
    putchar('\n');
}

static void print_store(const char *name, const oa_value *channels) {
    fputs("The store: ", stdout);
    cli_put_safe(name ? name : "none, so nothing is kept", stdout);
    putchar('\n');
    if (!name)
        return;
    fputs("  Runs and sessions hold WHOLE STATES, whatever the flags say. Unless the file has\n"
          "  `record: false`, runs also hold EVERY CALL's request, reply and error text. Of the\n"
          "  channels, the spans for `oa trace` hold only:",
          stdout);
    for (size_t i = 0; i < oa_value_count(channels); i++)
        if (is_sent(oa_value_at(channels, i)))
            printf(" %s", cli_text_at(oa_value_at(channels, i), "channel"));
    puts("\n  `oa prune` and `oa erase` remove them.");
}

static oa_status probe(const oa_pipeline *pipeline, bool *failed, oa_error **err) {
    putchar('\n');
    (void)fflush(stdout);
    oa_set_log_handler(NULL, NULL); /* the audit has warned of any variable that cannot be read */
    OA_AUTO(oa_value) answers = NULL;
    OA_TRY(oa_telemetry_probe(pipeline, &answers, err));
    for (size_t i = 0; i < oa_value_count(answers); i++) {
        const oa_value *answer = oa_value_at(answers, i);
        bool accepted = oa_value_bool(oa_value_get(answer, "accepted"));
        *failed |= !accepted;
        printf("%s %s the span \"oa audit\": ", cli_text_at(answer, "name"),
               accepted ? "took" : "did NOT take");
        cli_put_safe(cli_text_at(answer, "summary"), stdout);
        if (cli_text_at(answer, "message")) {
            fputs("\n  | ", stdout);
            cli_put_safe(cli_text_at(answer, "message"), stdout);
        }
        putchar('\n');
    }
    if (oa_value_count(answers) == 0) {
        puts("No span was sent, since no backend is on.");
        *failed = true;
    }
    return OA_OK;
}

static oa_status audit(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_AUTO(oa_value) report = NULL;
    OA_TRY(oa_pipeline_load(cli_operand(arguments, 0),
                            &(oa_pipeline_options){.allow_missing_functions = OA_ON}, &pipeline,
                            err));
    OA_TRY(oa_telemetry_audit(pipeline, &report, err));
    const oa_value *backends = oa_value_get(report, "backends");
    bool failed = false;
    for (size_t i = 0; i < oa_value_count(backends); i++) {
        print_backend(oa_value_string(oa_value_key_at(backends, i)), oa_value_at(backends, i));
        failed |= text_is(oa_value_at(backends, i), "status", "broken");
    }
    print_store(cli_store_name(arguments), oa_value_get(oa_value_get(report, "store"), "channels"));
    puts("\nA cap is in bytes for each value, and payload_byte_cap sets it. A backend that is on "
         "also\n"
         "gets names, ids, times, token counts and cost. Models and tools get what nodes give "
         "them.");
    if (!cli_value(arguments, "send"))
        return OA_OK;
    OA_TRY(probe(pipeline, &failed, err));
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
