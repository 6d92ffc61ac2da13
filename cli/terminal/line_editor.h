/* Reading a person's messages from standard input, which may be a terminal or not. */
#ifndef CLI_LINE_EDITOR_H
#define CLI_LINE_EDITOR_H

#include "command.h"

typedef struct cli_line_editor cli_line_editor;

/* With `edits`, it prompts on standard error, and has line editing and a history. */
OA_CHECKED oa_status cli_line_editor_new(bool edits, cli_line_editor **out, oa_error **err);
void cli_line_editor_free(cli_line_editor *editor);
OA_DEFINE_AUTO(cli_line_editor);

/* Gives the next message that is not blank. `*out` is NULL at the end of the input, or if a signal
 * of signals.h has come. */
OA_CHECKED oa_status cli_read_message(cli_line_editor *editor, oa_value **out, oa_error **err);

#endif
