/* Stands in for net/transfer.c, so that a target can play an HTTP server and nothing is sent. */
#ifndef OA_TESTS_FUZZ_HTTP_PEER_H
#define OA_TESTS_FUZZ_HTTP_PEER_H

#include "fuzz.h"

typedef struct http_answer {
    int status;
    const char *header; /* a line, or NULL */
    size_t piece_bytes; /* how much arrives at a time; 0: all of it */
    fuzz_input body;    /* JSON if it begins with a bracket, or else events */
} http_answer;

/* The target defines this. It is called once for each request. */
http_answer next_answer(void);

#endif
