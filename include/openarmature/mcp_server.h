/** @file
 *  Offers a pipeline as the one tool of an MCP server, in revision 2026-07-28 and in those that
 *  open with `initialize` (docs/mcp.md). These functions read and make the messages. The host
 *  carries them and runs the pipeline, as `oa mcp` and `oa serve` do.
 *
 *      OA_TRY(oa_mcp_server_receive(pipeline, message, NULL, NULL, &asked, err));
 *      const oa_value *call = oa_value_get(asked, "call");
 *      if (call) {
 *          status = oa_graph_invoke(graph, oa_value_get(call, "input"), NULL, &outcome, err);
 *          ...
 *          OA_TRY(oa_mcp_server_reply(call, result, "Use the review page.", &reply, err));
 *      }
 *
 *  A call can only start a run, so a model that has the tool cannot answer a run that waits.
 *
 *  Threads: any. Nothing is kept between messages.
 */
#ifndef OPENARMATURE_MCP_SERVER_H
#define OPENARMATURE_MCP_SERVER_H

#include <openarmature/pipeline.h>

OA_BEGIN_DECLS

/** Gives a header of the HTTP request, whatever the case of its name, or NULL. The text must
 *  last until oa_mcp_server_receive() returns. Threads: that call's. */
typedef const char *(*oa_mcp_header_fn)(const char *name, void *data);

/** Says what a client's message asks for, as a map. It is empty if there is nothing to do.
 *
 *  | key | what to do |
 *  |---|---|
 *  | `reply`, `http_status` | send it. `opens` is true if it answers `initialize` |
 *  | `call` | start a run: `{id, input, stateless, progress_token?, traceparent?, tracestate?}` |
 *  | `cancel` | cancel this client's call with that `id`, and send no reply to it |
 *
 *  The `input` has passed oa_pipeline_check_input(). Run it without `allow_file_paths`. Over HTTP,
 *  a `stateless` call is cancelled by closing its request.
 *  @param message NULL for one that was not JSON.
 *  @param header  NULL unless the message came over HTTP.
 *  @return A failure only for want of memory or a pipeline. A client's mistake is a `reply`. */
OA_API OA_CHECKED oa_status oa_mcp_server_receive(const oa_pipeline *pipeline,
                                                  const oa_value *message, oa_mcp_header_fn header,
                                                  void *data, oa_value **out, oa_error **err);

/** Makes a notification for a call that has a `progress_token`. `count` must rise each time. */
OA_API OA_CHECKED oa_status oa_mcp_server_progress(const oa_value *call, int64_t count,
                                                   const char *text, oa_value **out,
                                                   oa_error **err);

/** Makes the reply to a call.
 *  @param result        From oa_pipeline_result() or, if no run began,
 *                       `{error: {category, message}}`.
 *  @param how_to_answer For a run that waits: a sentence that tells a person how. */
OA_API OA_CHECKED oa_status oa_mcp_server_reply(const oa_value *call, const oa_value *result,
                                                const char *how_to_answer, oa_value **out,
                                                oa_error **err);

OA_END_DECLS

#endif
