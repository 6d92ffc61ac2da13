/* The files of web/, which the build puts into the binary. */
#ifndef CLI_WEB_FILES_H
#define CLI_WEB_FILES_H

/* The text of the file with this path below web/, such as "views/runs.js", or NULL. */
const char *cli_web_file(const char *path);

#endif
