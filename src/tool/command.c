/* A tool that runs a program for each call, which users and pipeline files make through tool.h.
 * process.c starts the program. It assumes that the program is trusted and that the arguments are
 * not. */
#include "base/cancel.h"
#include "base/clock.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "graph/events/call.h"
#include "tool/process.h"

#include <openarmature/tool.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_ERROR_BYTES = 1 << 20, /* of standard error; the rest is read and dropped */
    CHUNK_BYTES = 16384,
    /* A child of the program may hold the pipes open, so silence is no sign that it still runs. */
    MAX_EXIT_CHECK_MS = 50
};

enum {
    OUTPUT,
    ERRORS,
    PIPES
};

typedef struct command {
    oa_value *words;
    oa_value *env;
    char *directory;
    uint64_t timeout_ms;
    uint64_t max_output_bytes;
} command;

typedef struct child {
    oa__process process;
    int streams[3]; /* its ends. A closed descriptor is -1. */
    struct pollfd pipes[PIPES];
    oa__buffer text[PIPES];
} child;

static void close_descriptor(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static void close_streams(child *running) {
    for (size_t i = 0; i < OA__COUNT(running->streams); i++)
        close_descriptor(&running->streams[i]);
}

static void close_child(child *running) {
    if (running->process.id)
        oa__process_end(&running->process);
    close_streams(running);
    for (size_t i = 0; i < PIPES; i++) {
        close_descriptor(&running->pipes[i].fd);
        oa__buffer_free(&running->text[i]);
    }
}

static oa_status fail_system(oa_error **err) {
    return oa_fail(err, OA_ERR_IO, "cannot connect to the command: %s", strerror(errno));
}

/* The input is a file in memory, so a program that does not read it can neither block nor signal
 * this process. */
static oa_status open_streams(child *running, const oa_value *arguments, oa_error **err) {
    OA__BUFFER(json);
    oa__json_write(&json, arguments, 0);
    oa__buffer_append_byte(&json, '\n');
    OA_TRY(oa__buffer_check(&json, err));
    int input = memfd_create("arguments", MFD_CLOEXEC);
    running->streams[0] = input;
    if (input < 0 || pwrite(input, json.bytes, json.length, 0) != (ssize_t)json.length)
        return fail_system(err);
    for (size_t i = 0; i < PIPES; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return fail_system(err);
        running->pipes[i] = (struct pollfd){.fd = ends[0], .events = POLLIN};
        running->streams[i + 1] = ends[1];
    }
    return OA_OK;
}

static oa_status start(child *running, const oa_tool_request *request, oa_error **err) {
    const command *program = request->data;
    OA_AUTO(oa_value) env = oa_value_ref(program->env);
    OA_TRY(
        oa_value_set_take(&env, "OA_CALL_ID", OA_TEMP(oa_value_new_string(request->call_id)), err));
    if (*request->traceparent)
        OA_TRY(oa_value_set_take(&env, "TRACEPARENT",
                                 OA_TEMP(oa_value_new_string(request->traceparent)), err));
    const char *tracestate = oa__step_tracestate(request->step);
    if (tracestate)
        OA_TRY(
            oa_value_set_take(&env, "TRACESTATE", OA_TEMP(oa_value_new_string(tracestate)), err));
    OA_TRY(open_streams(running, request->arguments, err));
    oa__process_plan plan = {program->words, env, program->directory};
    memcpy(plan.streams, running->streams, sizeof plan.streams);
    OA_TRY(oa__process_start(&plan, &running->process, err));
    close_streams(running);
    return OA_OK;
}

/* Reads a chunk from each pipe that poll(2) found ready. */
static oa_status read_ready(child *running, const command *program, oa_error **err) {
    for (size_t i = 0; i < PIPES; i++) {
        char chunk[CHUNK_BYTES];
        if (running->pipes[i].fd < 0 || !running->pipes[i].revents)
            continue;
        ssize_t count = read(running->pipes[i].fd, chunk, sizeof chunk);
        if (count == 0 || (count < 0 && errno != EINTR))
            close_descriptor(&running->pipes[i].fd);
        if (count > 0)
            oa__buffer_append(&running->text[i], chunk, (size_t)count);
        if (i == ERRORS && running->text[i].length > MAX_ERROR_BYTES)
            oa__buffer_truncate(&running->text[i], MAX_ERROR_BYTES);
        OA_TRY(oa__buffer_check(&running->text[i], err));
    }
    if (running->text[OUTPUT].length <= program->max_output_bytes)
        return OA_OK;
    return oa_fail_with(err, OA_ERR_LIMIT, &(oa_error_options){.type = "command_output_too_large"},
                        "the command wrote more than %" PRIu64 " bytes", program->max_output_bytes);
}

/* Reads until the program has exited and its pipes hold nothing more. */
static oa_status follow(child *running, const oa_tool_request *request, int *ending,
                        oa_error **err) {
    const command *program = request->data;
    uint64_t deadline_ns = oa__deadline_after(program->timeout_ms);
    for (uint64_t pause_ms = 1;; pause_ms += pause_ms < MAX_EXIT_CHECK_MS) {
        OA_TRY(oa_cancel_check(request->cancel, err));
        if (oa__monotonic_ns() >= deadline_ns)
            return oa_fail_with(err, OA_ERR_TIMEOUT, &(oa_error_options){.type = "command_timeout"},
                                "the command was stopped after %" PRIu64 " ms",
                                program->timeout_ms);
        if (running->process.id && oa__process_has_exited(&running->process))
            *ending = oa__process_end(&running->process);
        bool ready = running->process.id
                         ? oa__cancel_poll(request->cancel, running->pipes, PIPES,
                                           oa__deadline_after(pause_ms), NULL) == OA_OK
                         : poll(running->pipes, PIPES, 0) > 0;
        if (!ready && !running->process.id)
            return OA_OK;
        if (ready) {
            OA_TRY(read_ready(running, program, err));
            pause_ms = 0;
        }
    }
}

static oa_status fail_ending(int ending, oa__buffer *errors, oa_error **err) {
    if (errors->length && errors->bytes[errors->length - 1] == '\n')
        oa__buffer_truncate(errors, errors->length - 1);
    oa_error_options options = {.type = "command_failed",
                                .message = errors->length ? errors->bytes : NULL,
                                .message_length = errors->length};
    if (ending == -1)
        return oa_fail_with(err, OA_ERR_FAILED, &options,
                            "the command's exit status was lost; is SIGCHLD ignored?");
    if (WIFSIGNALED(ending))
        return oa_fail_with(err, OA_ERR_FAILED, &options, "the command was killed by signal %d",
                            WTERMSIG(ending));
    return oa_fail_with(err, OA_ERR_FAILED, &options, "the command exited with status %d",
                        WEXITSTATUS(ending));
}

static oa_status run(const oa_tool_request *request, oa_value **out, oa_error **err) {
    __attribute__((cleanup(close_child)))
    child running = {.streams = {-1, -1, -1}, .pipes = {{.fd = -1}, {.fd = -1}}};
    int ending = 0;
    OA_TRY(start(&running, request, err));
    OA_TRY(follow(&running, request, &ending, err));
    if (ending != 0)
        return fail_ending(ending, &running.text[ERRORS], err);
    const oa__buffer *output = &running.text[OUTPUT];
    OA_TRY(oa__json_read_answer(oa__buffer_text(output), output->length, out, err));
    return *out ? OA_OK : oa__buffer_to_value(output, out, err);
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
