/** @file
 *  Everything that a program using openarmature-c needs. Start with common.h for the conventions,
 *  then builder.h and graph.h. To write a backend of your own, include a header from sys/ as well.
 */
#ifndef OPENARMATURE_OPENARMATURE_H
#define OPENARMATURE_OPENARMATURE_H

#include <openarmature/agent.h>
#include <openarmature/async.h>
#include <openarmature/batch.h>
#include <openarmature/builder.h>
#include <openarmature/calls.h>
#include <openarmature/cancel.h>
#include <openarmature/cluster.h>
#include <openarmature/common.h>
#include <openarmature/error.h>
#include <openarmature/eval.h>
#include <openarmature/event.h>
#include <openarmature/exporter.h>
#include <openarmature/file.h>
#include <openarmature/graph.h>
#include <openarmature/harness.h>
#include <openarmature/history.h>
#include <openarmature/http.h>
#include <openarmature/index.h>
#include <openarmature/llm.h>
#include <openarmature/log.h>
#include <openarmature/mcp.h>
#include <openarmature/mcp_server.h>
#include <openarmature/middleware.h>
#include <openarmature/observer.h>
#include <openarmature/pipeline.h>
#include <openarmature/pipeline_telemetry.h>
#include <openarmature/prompt.h>
#include <openarmature/provider.h>
#include <openarmature/reducer.h>
#include <openarmature/retrieval.h>
#include <openarmature/sessions.h>
#include <openarmature/step.h>
#include <openarmature/store.h>
#include <openarmature/telemetry.h>
#include <openarmature/tool.h>
#include <openarmature/tool_call.h>
#include <openarmature/trace.h>
#include <openarmature/value.h>

#endif
