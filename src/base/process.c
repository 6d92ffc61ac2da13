/* Starts and ends child processes, for commands and MCP servers. A child gets no shell, a
 * minimal environment and a process group of its own. It assumes a threaded host, so it uses
 * posix_spawn and no signal handler. */
#include "base/process.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/shortage.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const inherited[] = {"PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR"};

static bool is_plain_text(const oa_value *value) {
    return oa_value_string(value) && strlen(oa_value_string(value)) == oa_value_count(value);
}

static bool holds_plain_text(const oa_value *value, oa_kind kind) {
    for (size_t i = 0; i < oa_value_count(value); i++)
        if (!is_plain_text(oa_value_at(value, i)))
            return false;
    return oa_value_kind(value) == kind;
}

oa_status oa__process_check(const oa_value *command, const oa_value *env, oa_error **err) {
    if (!holds_plain_text(command, OA_KIND_LIST) || !oa_value_count(oa_value_at(command, 0)))
        return oa_fail(err, OA_ERR_INVALID,
                       "\"command\" must be a list of text: a program, then its arguments");
    if (env && !holds_plain_text(env, OA_KIND_MAP))
        return oa_fail(err, OA_ERR_INVALID, "\"env\" must be a map of text");
    for (size_t i = 0; i < oa_value_count(env); i++) {
        const oa_value *name = oa_value_key_at(env, i);
        if (!is_plain_text(name) || !oa_value_count(name) || strchr(oa_value_string(name), '='))
            return oa_fail(err, OA_ERR_INVALID, "entry %zu of \"env\" has no valid name", i + 1);
    }
    return OA_OK;
}

static oa_status add_variable(oa_value **list, const char *name, const char *value,
                              oa_error **err) {
    OA__BUFFER(entry);
    oa__buffer_format(&entry, "%s=%s", name, value);
    oa_value *text = NULL;
    OA_TRY(oa__buffer_to_value(&entry, &text, err));
    return oa_value_append_take(list, &text, err);
}

static oa_status list_variables(const oa_value *env, oa_value **list, oa_error **err) {
    for (size_t i = 0; i < OA__COUNT(inherited); i++) {
        const char *value = getenv(inherited[i]);
        if (value && !oa_value_get(env, inherited[i]))
            OA_TRY(add_variable(list, inherited[i], value, err));
    }
    for (size_t i = 0; i < oa_value_count(env); i++)
        OA_TRY(add_variable(list, oa_value_string(oa_value_key_at(env, i)),
                            oa_value_string(oa_value_at(env, i)), err));
    return OA_OK;
}

/* The strings stay the list's. */
static char **vector_of(const oa_value *list) {
    char **vector = (char **)oa__calloc(oa_value_count(list) + 1, sizeof(char *));
    for (size_t i = 0; vector && i < oa_value_count(list); i++)
        vector[i] = (char *)oa_value_string(oa_value_at(list, i));
    return vector;
}

static int plan_files(const oa__process_plan *plan, posix_spawn_file_actions_t *actions) {
    int code = 0;
    for (int stream = 0; stream < 3 && !code; stream++)
        code = posix_spawn_file_actions_adddup2(actions, plan->streams[stream], stream);
    if (!code && plan->directory)
        code = posix_spawn_file_actions_addchdir_np(actions, plan->directory);
    return code ? code : posix_spawn_file_actions_addclosefrom_np(actions, 3);
}

/* The library's threads block signals and the host may ignore some. The child inherits neither. */
static int spawn(const oa__process_plan *plan, char **arguments, char **variables, pid_t *out) {
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&actions);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    int code = plan_files(plan, &actions);
    if (!code)
        code = posix_spawnp(out, arguments[0], &actions, &attributes, arguments, variables);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

/* The kernel closes a process's descriptors however it dies, and closing one end of a pipe signals
 * the owner of the other (pipe(7), O_ASYNC). Only this process holds the ends, so whichever closes
 * first kills the group. PR_SET_PDEATHSIG would follow a thread, and spare the child's children. */
static bool tie_lifeline(const oa__process *process) {
    for (size_t i = 0; i < OA__COUNT(process->lifeline); i++) {
        int end = process->lifeline[i];
        if (fcntl(end, F_SETOWN, -process->id) || fcntl(end, F_SETSIG, SIGKILL) ||
            fcntl(end, F_SETFL, O_ASYNC))
            return false;
    }
    return true;
}

static void cut_lifeline(const oa__process *process) {
    close(process->lifeline[0]);
    close(process->lifeline[1]);
}

/* A first word with a space may be a whole command line, credentials and all. */
static oa_status fail_start(const char *program, int code, oa_error **err) {
    oa__shortage_note(code);
    int length = (int)strcspn(program, " ");
    if (code == EAGAIN)
        return oa_fail_with(
            err, OA_ERR_IO, &(oa_error_options){.type = "command_failed", .transient = OA_ON},
            "cannot start %.*s: the system gives no more processes; check `ulimit -u`", length,
            program);
    return oa_fail_with(err, OA_ERR_IO, &(oa_error_options){.type = "command_failed"},
                        "cannot start %.*s: %s%s", length, program, strerror(code),
                        program[length] ? "; give each argument as its own item" : "");
}

oa_status oa__process_start(const oa__process_plan *plan, oa__process *out, oa_error **err) {
    OA_AUTO(oa_value) list = NULL;
    OA_TRY(list_variables(plan->env, &list, err));
    OA__AUTO(char *) arguments = vector_of(plan->command);
    OA__AUTO(char *) variables = vector_of(list);
    if (!arguments || !variables)
        return oa__nomem(err);
    oa__process process = {0};
    if (pipe2(process.lifeline, O_CLOEXEC) != 0)
        return fail_start(arguments[0], errno, err);
    int code = spawn(plan, arguments, variables, &process.id);
    if (code) {
        cut_lifeline(&process);
    } else if (!tie_lifeline(&process)) {
        code = errno;
        oa__process_end(&process);
    } else {
        *out = process;
    }
    return code ? fail_start(arguments[0], code, err) : OA_OK;
}

bool oa__process_has_exited(const oa__process *process) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)process->id, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

int oa__process_end(oa__process *process) {
    int status = -1;
    kill(-process->id, SIGKILL);
    if (!oa__process_has_exited(process))
        kill(process->id, SIGKILL); /* it may have left its group */
    cut_lifeline(process);
    while (waitpid(process->id, &status, 0) < 0 && errno == EINTR)
        continue;
    process->id = 0;
    return status;
}
