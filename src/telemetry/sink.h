/* What an observer, or a sink that the library built, needs of a sink. */
#ifndef OA_TELEMETRY_SINK_H
#define OA_TELEMETRY_SINK_H

#include <openarmature/sys/sink.h>

const oa_sink_backend *oa__sink_backend(const oa_sink *sink);

#endif
