#include "support/postgres_server.h"

#include "support/child.h"
#include "support/harness.h"

#include <stdlib.h>

enum {
    ANSWER_SIZE = 256
};

static child keeper;

static void dismiss_keeper(void) {
    child_finish(&keeper);
}

static void ask(const char *method, char answer[ANSWER_SIZE]) {
    if (!keeper.pid) {
        keeper = child_start(
            (const char *[]){"python3", OA_SOURCE_DIR "/tests/support/postgres_server.py", NULL});
        atexit(dismiss_keeper);
    }
    fprintf(keeper.input, "%s\n", method);
    fflush(keeper.input);
    assert_true(child_read_line(&keeper, answer, ANSWER_SIZE));
}

const char *postgres_new_database(void) {
    static char url[ANSWER_SIZE];
    ask("new_database", url);
    return url;
}

void postgres_stop(void) {
    ask("stop", (char[ANSWER_SIZE]){0});
}

void postgres_start(void) {
    ask("start", (char[ANSWER_SIZE]){0});
}
