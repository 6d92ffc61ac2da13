/* A batch's output, which is written to a temporary file beside it and then renamed. Whoever has
 * locked a second file there runs the batch, so the same command in two terminals does not pay for
 * each row twice. What is meant for standard output waits in a file with no name. */
#ifndef OA_BATCH_OUTPUT_FILE_H
#define OA_BATCH_OUTPUT_FILE_H

#include "batch/batch_record.h"
#include "batch/input.h"

typedef struct oa__output_file {
    bool is_stdout;
    char *target;     /* the output's absolute path, or what stands for that of standard output */
    char *from_store; /* the way to it from the folder of a store that is a file, or NULL */
    oa_value *digest; /* of what is there now; NULL if it is absent or empty */
    char *path;       /* of the temporary file */
    FILE *file;       /* while that is being written */
    char *lock_path;
    FILE *lock; /* while it is held */
} oa__output_file;

/* Finds the target, and changes nothing. `store_file` is absolute, or NULL. */
OA_CHECKED oa_status oa__output_file_locate(oa__output_file *output, const char *path,
                                            const char *store_file, oa_error **err);
/* Standard output has no path, so its batch is known by those of the pipeline and the rows. Rows
 * that came through a pipe are known by their digest. */
OA_CHECKED oa_status oa__output_file_locate_stdout(oa__output_file *output,
                                                   const char *pipeline_path,
                                                   const oa__batch_input *table,
                                                   const char *store_file, oa_error **err);
OA_CHECKED oa_status oa__output_file_lock(oa__output_file *output, oa_error **err);
void oa__output_file_unlock(oa__output_file *output);
/* Reads the digest of the target. */
OA_CHECKED oa_status oa__output_file_inspect(oa__output_file *output, oa_error **err);
/* Opens `file`, empty. Publish it or discard it. */
OA_CHECKED oa_status oa__output_file_begin(oa__output_file *output, oa_error **err);
void oa__output_file_discard(oa__output_file *output);
/* Tells the batch record of the new content, and then puts it in place. */
OA_CHECKED oa_status oa__output_file_publish(oa__output_file *output, oa__batch_record *saved,
                                             bool finished, oa_error **err);
/* Copies what was published last to standard output. */
OA_CHECKED oa_status oa__output_file_print(oa__output_file *output, oa_error **err);
void oa__output_file_close(oa__output_file *output);

#endif
