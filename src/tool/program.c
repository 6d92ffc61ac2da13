/* Looks for a program as posix_spawnp() would. The pipeline loader calls it, and an agent before
 * each turn. It assumes this process's PATH, which is the one that the search uses. */
#include "tool/program.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PATH "/bin:/usr/bin"

typedef enum finding {
    ABSENT,
    NOT_EXECUTABLE,
    EXECUTABLE
} finding;

static finding look_at(const char *directory, const char *name) {
    char path[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", *name == '/' ? "" : directory, name);
    struct stat about;
    if (stat(path, &about) != 0 || S_ISDIR(about.st_mode))
        return ABSENT;
    return access(path, X_OK) == 0 ? EXECUTABLE : NOT_EXECUTABLE;
}

static bool is_on_path(const char *directory, const char *program) {
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : DEFAULT_PATH;; at++) {
        char name[PATH_MAX];
        int length = (int)strcspn(at, ":");
        (void)snprintf(name, sizeof name, "%.*s%s%s", length, at, length ? "/" : "", program);
        if (look_at(directory, name) == EXECUTABLE)
            return true;
        at += length;
        if (!*at)
            return false;
    }
}

oa_status oa__program_check(const char *program, const char *directory, oa_error **err) {
    bool is_path = strchr(program, '/') != NULL;
    finding found = look_at(directory, program);
    if (is_path ? found == EXECUTABLE : is_on_path(directory, program))
        return OA_OK;
    const char *problem = "is not on the PATH; install it, or give its path";
    if (!is_path && found != ABSENT)
        problem = "is not on the PATH; for the file of that name here, put ./ before it";
    else if (found == NOT_EXECUTABLE)
        problem = "is not executable; run chmod +x on it";
    else if (strchr(program, ' '))
        problem = "was not found; make each argument an item of the list";
    else if (is_path)
        problem = "was not found; a path starts from the folder of the pipeline file";
    /* What follows a space may be an argument, and so a credential. */
    int shown = (int)strcspn(program, " ");
    return oa_fail_with(err, OA_ERR_IO, &(oa_error_options){.type = "command_failed"},
                        "the program \"%.*s%s\" %s", shown, program, program[shown] ? " ..." : "",
                        problem);
}
