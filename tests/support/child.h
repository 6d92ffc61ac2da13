/* A program that a test starts, and talks to through its standard input and output. */
#ifndef OA_TESTS_CHILD_H
#define OA_TESTS_CHILD_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct child {
    pid_t pid;
    FILE *input;
    FILE *output;
} child;

/* `arguments` ends with NULL. The program is looked for on the PATH. */
child child_start(const char *const *arguments);
/* Reads a line without its newline. False at the end of the output. */
bool child_read_line(const child *process, char *line, int size);
/* Closes both pipes, waits, and gives the status as waitpid() does. */
int child_finish(const child *process);

#endif
