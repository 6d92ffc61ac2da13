/* The files that a step may read. */
#ifndef OA_GRAPH_RUN_STEP_FILES_H
#define OA_GRAPH_RUN_STEP_FILES_H

#include "document/files.h"

#include <openarmature/file.h>

/* Those of the step's run or, for NULL, of the calling thread's. */
oa__file_access oa__step_files(const oa_step *step);

#endif
