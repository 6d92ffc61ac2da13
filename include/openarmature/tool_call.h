/** @file
 *  Makes a tool that your node runs visible to observers (graph-engine §6).
 *
 *      OA_AUTO(oa_tool_call) call = oa_tool_call_begin(step, "search", NULL, arguments);
 *      oa_status status = search(arguments, &result, err);
 *      oa_tool_call_end(call, result, status ? *err : NULL);
 *
 *  Threads: one at a time. A call may end on another thread, even after its invocation has.
 */
#ifndef OPENARMATURE_TOOL_CALL_H
#define OPENARMATURE_TOOL_CALL_H

#include <openarmature/step.h>

OA_BEGIN_DECLS

typedef struct oa_tool_call oa_tool_call;

/** @param step          NULL: oa_step_current().
 *  @param tool_call_id  The id in the model's request, or NULL.
 *  @param arguments     May be NULL.
 *  @return NULL if nobody observes the run or memory ran out. The other functions accept that. */
OA_API oa_tool_call *oa_tool_call_begin(oa_step *step, const char *tool_name,
                                        const char *tool_call_id, const oa_value *arguments);
/** Reports the result or, if `error` is not NULL, the failure. Only the first report counts. */
OA_API void oa_tool_call_end(oa_tool_call *call, const oa_value *result, const oa_error *error);
/** Writes the `traceparent` for the tool's own requests. Without a call, the current step's. */
OA_API void oa_tool_call_traceparent(const oa_tool_call *call,
                                     char traceparent[OA_TRACEPARENT_SIZE]);
/** A call that never ended is reported as cancelled. */
OA_API void oa_tool_call_free(oa_tool_call *call);
OA_DEFINE_AUTO(oa_tool_call);

OA_END_DECLS

#endif
