#include "agent/process.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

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

oa_status oa__process_start(const oa__process_plan *plan, pid_t *out, oa_error **err) {
    OA_AUTO(oa_value) list = NULL;
    OA_TRY(list_variables(plan->env, &list, err));
    OA__AUTO(char *) arguments = vector_of(plan->command);
    OA__AUTO(char *) variables = vector_of(list);
    if (!arguments || !variables)
        return oa__nomem(err);
    int code = spawn(plan, arguments, variables, out);
    if (!code)
        return OA_OK;
    /* A first word with a space may be a whole command line, credentials and all. */
    int length = (int)strcspn(arguments[0], " ");
    return oa_fail_with(err, OA_ERR_IO, &(oa_error_options){.type = "command_failed"},
                        "cannot start %.*s: %s%s", length, arguments[0], strerror(code),
                        arguments[0][length] ? "; give each argument as its own item" : "");
}

bool oa__process_has_exited(pid_t process) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)process, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

int oa__process_end(pid_t process) {
    int status = -1;
    kill(-process, SIGKILL);
    if (!oa__process_has_exited(process))
        kill(process, SIGKILL); /* it may have left its group */
    while (waitpid(process, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}
