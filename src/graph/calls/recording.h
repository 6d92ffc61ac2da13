/* A recording: the calls of some runs, as the lines of a file. docs/calls.md defines a line.
 *
 * A line says where its call was made. That sorts the file, and chooses among equal requests. It
 * never decides whether a request matches, so a replay survives edits to the graph. */
#ifndef OA_GRAPH_CALLS_RECORDING_H
#define OA_GRAPH_CALLS_RECORDING_H

#include "base/memory.h"
#include "graph/calls/call_entry.h"
#include "graph/calls/replaying.h"
#include "graph/run/invocation.h"

#include <openarmature/calls.h>

struct oa_recording {
    oa__refs refs;
    char *path;
    oa_recording_mode mode;

    /* For OA_RECORDING_REPLAY, and immutable. */
    oa_value *index; /* lists of lines, under the names that replay.c makes */

    /* For OA_RECORDING_RECORD. */
    pthread_mutex_t lock;
    oa_value *collected; /* a run's name -> a line's order -> the line */
    oa_value *restarted; /* the names of the runs that began from their input, as keys */
};

/* Sets the invocation's `recorded_as`, if its graph has a recording. `stored` is the record that it
 * resumes or forks, or NULL. */
OA_CHECKED oa_status oa__recording_begin_run(const oa__frame *outermost, const oa_value *stored,
                                             const oa_invoke_options *options, oa_error **err);
/* Gives the line of a call that has yet to be answered: {run, at, order, kind, name, request}. NULL
 * if memory ran out. */
oa_value *oa__recording_line(const oa__call_entry *entry);
/* `reply` and `error`, which is a description, may each be NULL. */
OA_CHECKED oa_status oa__recording_add(const oa__call_entry *entry, const oa_value *reply,
                                       const oa_value *error, oa_error **err);

/* The tools of an MCP server, which belong to no run. The step may be NULL. The first leaves `*out`
 * NULL unless the step is replayed, and the second does nothing unless it is recorded. */
OA_CHECKED oa_status oa__replay_tools(oa_step *step, const char *server, oa_value **out,
                                      oa_error **err);
OA_CHECKED oa_status oa__recording_add_tools(oa_step *step, const char *server,
                                             const oa_value *tools, oa_error **err);

/* replay.c */

OA_CHECKED oa_status oa__replay_index(const oa_value *lines, oa_value **out, oa_error **err);
/* Gives the line that answers a call, or fails with `replay_miss`. */
OA_CHECKED oa_status oa__replay_find(const oa__call_entry *entry, const oa_value **out,
                                     oa_error **err);

/* recording_file.c */

/* Gives the file's lines as a list. A file that does not exist is OA_ERR_NOT_FOUND. */
OA_CHECKED oa_status oa__recording_read(const char *path, oa_value **out, oa_error **err);
/* Fails if the file could not be written. */
OA_CHECKED oa_status oa__recording_check_writable(const char *path, oa_error **err);
/* Merges lines into the file. The maps are those of oa_recording. */
OA_CHECKED oa_status oa__recording_write(const char *path, const oa_value *collected,
                                         const oa_value *restarted, oa_error **err);
/* Puts a line in a map such as `collected`, in place of any with its run and order. */
OA_CHECKED oa_status oa__recording_place(oa_value **runs, const oa_value *line, oa_error **err);

#endif
