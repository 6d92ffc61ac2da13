/* Child processes: no shell, a minimal environment, and a process group that ends with them or
 * with this process. */
#ifndef OA_BASE_PROCESS_H
#define OA_BASE_PROCESS_H

#include "base/buffer.h"

#include <openarmature/cancel.h>

#include <sys/types.h>

/* For commands and MCP servers alike. */
#define OA__TOOL_DEFAULT_TIMEOUT_MS 300000
#define OA__TOOL_DEFAULT_MAX_OUTPUT_BYTES (16 << 20)

typedef struct oa__process {
    pid_t id;        /* also its group's; 0 unless it has yet to be ended */
    int lifeline[2]; /* a pipe whose closing kills the group */
} oa__process;

typedef struct oa__process_plan {
    const oa_value *command; /* a list of strings */
    const oa_value *env;     /* a map of strings, or NULL */
    const char *directory;   /* or NULL */
    int streams[3];          /* become the child's standard input, output and error */
} oa__process_plan;

/* Refuses a `command` or an `env` that no process can be given. */
OA_CHECKED oa_status oa__process_check(const oa_value *command, const oa_value *env,
                                       oa_error **err);
/* If the program cannot be started, the failure has the type `command_failed`. It is transient if
 * the system had no process to give. */
OA_CHECKED oa_status oa__process_start(const oa__process_plan *plan, oa__process *out,
                                       oa_error **err);
/* Does not wait, and leaves the process for oa__process_end(), so that its id is not reused. */
bool oa__process_has_exited(const oa__process *process);
/* Kills whatever is left of its group, and gives its status as waitpid(2) does, or -1 if the host
 * program's handling of SIGCHLD took that away. */
int oa__process_end(oa__process *process);

typedef struct oa__process_job {
    const oa_value *command, *env; /* as in a plan */
    const char *directory;
    const char *input; /* all of its standard input */
    uint64_t timeout_ms, max_output_bytes;
    const oa_cancel *cancel;
    size_t input_length; /* 0: `input` ends at its first NUL */
} oa__process_job;

/* Runs a program to its end, and gives its standard output in an empty buffer. If it exits with any
 * status but 0, the error's message is its standard error. */
OA_CHECKED oa_status oa__process_run(const oa__process_job *job, oa__buffer *output,
                                     oa_error **err);

#endif
