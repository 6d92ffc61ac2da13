/* A tool that runs a program for each call, which users and pipeline files make through tool.h.
 * base/process_run.c runs the program. It assumes that the program is trusted and that the
 * arguments are not. */
#include "base/format/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/process.h"
#include "graph/events/call.h"
#include "graph/run/step_files.h"
#include "tool/command_files.h"

#include <openarmature/tool.h>

typedef struct command {
    oa_value *words;
    oa_value *env;
    char *directory;
    uint64_t timeout_ms;
    uint64_t max_output_bytes;
} command;

static oa_status make_env(const oa_tool_request *request, oa_value **env, oa_error **err) {
    OA_TRY(
        oa_value_set_take(env, "OA_CALL_ID", OA_TEMP(oa_value_new_string(request->call_id)), err));
    if (*request->traceparent)
        OA_TRY(oa_value_set_take(env, "TRACEPARENT",
                                 OA_TEMP(oa_value_new_string(request->traceparent)), err));
    const char *tracestate = oa__step_tracestate(request->step);
    if (!tracestate)
        return OA_OK;
    return oa_value_set_take(env, "TRACESTATE", OA_TEMP(oa_value_new_string(tracestate)), err);
}

static oa_status run(const oa_tool_request *request, oa_value **out, oa_error **err) {
    const command *program = request->data;
    OA_AUTO(oa_value) env = oa_value_ref(program->env);
    OA_TRY(make_env(request, &env, err));
    __attribute__((cleanup(oa__command_files_clear)))
    oa__command_files files = {oa__step_files(request->step)};
    OA_TRY(oa__command_files_offer(&files, request->arguments, &env, err));
    OA__BUFFER(input);
    oa__json_write(&input, request->arguments, 0);
    oa__buffer_append_byte(&input, '\n');
    OA_TRY(oa__buffer_check(&input, err));
    oa__process_job job = {.command = program->words,
                           .env = env,
                           .directory = program->directory,
                           .input = input.bytes,
                           .timeout_ms = program->timeout_ms,
                           .max_output_bytes = program->max_output_bytes,
                           .cancel = request->cancel};
    OA__BUFFER(output);
    OA_TRY(oa__process_run(&job, &output, err));
    OA_TRY(oa__json_read_answer(oa__buffer_text(&output), output.length, out, err));
    return *out ? OA_OK : oa__buffer_to_value(&output, out, err);
}

static void free_command(void *data) {
    command *program = data;
    oa_value_free(program->words);
    oa_value_free(program->env);
    oa__free(program->directory);
    oa__free(program);
}

oa_status oa_tool_open_command_sized(const oa_command_options *options, size_t size, oa_tool **out,
                                     oa_error **err) {
    *out = NULL;
    oa_command_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_TRY(oa__process_check(known.command, known.env, err));
    OA__AUTO(char) directory = known.directory ? oa__strdup(known.directory) : NULL;
    command *program = known.directory && !directory ? NULL : OA__NEW(command);
    OA_TRY(oa__made(program, err));
    *program = (command){oa_value_ref(known.command), oa_value_ref(known.env), OA_MOVE(directory),
                         known.timeout_ms ? known.timeout_ms : OA__TOOL_DEFAULT_TIMEOUT_MS,
                         known.max_output_bytes ? known.max_output_bytes
                                                : OA__TOOL_DEFAULT_MAX_OUTPUT_BYTES};
    oa_tool_options tool = {known.name, known.description, known.parameters,
                            program,    free_command,      known.approval};
    return oa_tool_new(run, &tool, out, err);
}
