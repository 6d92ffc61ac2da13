/* Runs a program to its end and collects what it prints, for command tools and for the command that
 * gives a model's key. It assumes that the program may hang, or write without end. */
#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_ERROR_BYTES = 1 << 20, /* of standard error; the rest is read and dropped */
    CHUNK_BYTES = 16384,
    /* A child of the program may hold the pipes open, so silence is no sign that it still runs. */
    MAX_EXIT_CHECK_MS = 50,
    /* With no command running, how long to wait for a process. An idle thread ends sooner. */
    NO_ROOM_MS = 3000
};

static atomic_size_t commands_running;

enum {
    OUTPUT,
    ERRORS,
    PIPES
};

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
    return oa__fail_errno(err, OA_ERR_IO, errno, "cannot connect to the command");
}

/* The input is a file in memory, so a program that does not read it can neither block nor signal
 * this process. */
static oa_status open_streams(child *running, const oa__process_job *job, oa_error **err) {
    size_t length = job->input_length ? job->input_length : strlen(job->input);
    int input = memfd_create("input", MFD_CLOEXEC);
    running->streams[0] = input;
    if (input < 0 || pwrite(input, job->input, length, 0) != (ssize_t)length)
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

/* The system's limit on processes counts threads too, so a wide fan-out can leave none for its own
 * commands. Room is made when a command ends, or when an idle thread does. */
static oa_status start_in_turn(const oa__process_plan *plan, const oa__process_job *job,
                               oa__process *out, oa_error **err) {
    static _Atomic uint64_t last_busy_ns;
    uint64_t began_ns = oa__monotonic_ns();
    uint64_t deadline_ns = oa__deadline_after(job->timeout_ms);
    for (;;) {
        OA_AUTO(oa_error) failure = NULL;
        oa_status status = oa__process_start(plan, out, &failure);
        uint64_t now_ns = oa__monotonic_ns();
        if (status == OA_OK || commands_running > 0)
            last_busy_ns = now_ns;
        uint64_t hope_ns = MAX(began_ns, last_busy_ns) + NO_ROOM_MS * OA__NS_PER_MS;
        if (!oa_error_is_transient(failure) || now_ns >= MIN(deadline_ns, hope_ns))
            return oa__fail_again(err, failure);
        OA_TRY(oa_cancel_sleep(job->cancel, MAX_EXIT_CHECK_MS, err));
    }
}

static oa_status start(child *running, const oa__process_job *job, oa_error **err) {
    OA_TRY(open_streams(running, job, err));
    oa__process_plan plan = {job->command, job->env, job->directory};
    memcpy(plan.streams, running->streams, sizeof plan.streams);
    OA_TRY(start_in_turn(&plan, job, &running->process, err));
    close_streams(running);
    return OA_OK;
}

/* Reads a chunk from each pipe that poll(2) found ready. */
static oa_status read_ready(child *running, const oa__process_job *job, oa_error **err) {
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
    if (running->text[OUTPUT].length <= job->max_output_bytes)
        return OA_OK;
    return oa_fail_with(err, OA_ERR_LIMIT, &(oa_error_options){.type = "command_output_too_large"},
                        "the command wrote more than %" PRIu64 " bytes", job->max_output_bytes);
}

/* Reads until the program has exited and its pipes hold nothing more. */
static oa_status follow(child *running, const oa__process_job *job, int *ending, oa_error **err) {
    uint64_t deadline_ns = oa__deadline_after(job->timeout_ms);
    for (uint64_t wait_ms = 1;; wait_ms += wait_ms < MAX_EXIT_CHECK_MS) {
        OA_TRY(oa_cancel_check(job->cancel, err));
        if (oa__monotonic_ns() >= deadline_ns)
            return oa_fail_with(err, OA_ERR_TIMEOUT, &(oa_error_options){.type = "command_timeout"},
                                "the command was stopped after %" PRIu64 " ms", job->timeout_ms);
        if (running->process.id && oa__process_has_exited(&running->process))
            *ending = oa__process_end(&running->process);
        bool ready = running->process.id
                         ? oa__cancel_poll(job->cancel, running->pipes, PIPES,
                                           oa__deadline_after(wait_ms), NULL) == OA_OK
                         : poll(running->pipes, PIPES, 0) > 0;
        if (!ready && !running->process.id)
            return OA_OK;
        if (ready) {
            OA_TRY(read_ready(running, job, err));
            wait_ms = 0;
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

oa_status oa__process_run(const oa__process_job *job, oa__buffer *output, oa_error **err) {
    __attribute__((cleanup(close_child)))
    child running = {.streams = {-1, -1, -1}, .pipes = {{.fd = -1}, {.fd = -1}}};
    int ending = 0;
    OA_TRY(start(&running, job, err));
    commands_running++;
    oa_status status = follow(&running, job, &ending, err);
    commands_running--;
    OA_TRY(status);
    if (ending != 0)
        return fail_ending(ending, &running.text[ERRORS], err);
    *output = running.text[OUTPUT];
    running.text[OUTPUT] = (oa__buffer){0};
    return OA_OK;
}
