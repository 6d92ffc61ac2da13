/* Holds the files of web/, for `oa ui` to serve and for `oa trace --html` to copy into its page.
 * CMakeLists.txt makes the rows of the table. It assumes that every file is text. */
#include "web_files.h"

#include "command.h"

#include <string.h>

static const struct {
    const char *path;
    const unsigned char *bytes;
} files[] = {
#include "web_files.rows"
};

const char *cli_web_file(const char *path) {
    for (size_t i = 0; i < CLI_COUNT(files); i++)
        if (!strcmp(files[i].path, path))
            return (const char *)files[i].bytes;
    return NULL;
}
