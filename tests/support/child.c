#include "support/child.h"

#include "support/harness.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

child child_start(const char *const *arguments) {
    int input[2];
    int output[2];
    assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    assert_int_equal(pipe2(output, O_CLOEXEC), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    pid_t pid = 0;
    int cause = posix_spawnp(&pid, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
    assert_int_equal(cause, 0);
    return (child){pid, fdopen(input[1], "w"), fdopen(output[0], "r")};
}

bool child_read_line(const child *process, char *line, int size) {
    if (!fgets(line, size, process->output))
        return false;
    line[strcspn(line, "\n")] = '\0';
    return true;
}

int child_finish(const child *process) {
    fclose(process->input);
    fclose(process->output);
    int status = 0;
    assert_int_equal(waitpid(process->pid, &status, 0), process->pid);
    return status;
}
