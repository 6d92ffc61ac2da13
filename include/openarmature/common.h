/** @file
 *  What every header shares: statuses, switches, cleanup macros and the version.
 *
 *  Ownership reads the same everywhere:
 *  - You own what `_new`, `_pack`, `_copy` and `_ref` return, and whatever arrives through
 *    `T **out`. Release it with `oa_T_free`. That and `_ref` accept NULL. No other object or
 *    output may be NULL unless its comment says so.
 *  - `_open` gives one of the library's own backends, for a server, a file or a program. `_new`
 *    makes an object from your values and functions.
 *  - Accessors lend: the result lasts as long as the object that it came from. A callback's
 *    arguments last until it returns.
 *  - `data` beside a `free_data` is handed over, and is released even if the call fails. Any other
 *    stays yours, and must outlast its callbacks: oa_builder_keep() ties it to a graph.
 *  - Inputs are copied or referenced, except by `_take`, which consumes the value whether or not
 *    the call succeeds and sets your variable to NULL.
 *
 *  In an options struct, zero is always the default, and so is a NULL pointer to the struct. A
 *  function that takes one is an inline wrapper around an exported `_sized` form, which bindings
 *  call with the size of the struct as they know it. Fields named `reserved` must be zero. An
 *  option that the library in use does not have is OA_ERR_UNSUPPORTED. Later versions may add
 *  constants to any enum, and keys to any map that the library gives.
 *
 *      OA_AUTO(oa_value) value = NULL;
 *      OA_TRY(oa_value_parse_json("[1, 2]", OA_TERMINATED, &value, err));
 *      *out = OA_MOVE(value);
 */
#ifndef OPENARMATURE_COMMON_H
#define OPENARMATURE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The version of these headers. oa_version() gives that of the library in use. */
#define OA_VERSION "1.1.0"
/** The version of the OpenArmature specification that the library implements. */
#define OA_SPEC_VERSION "0.121.0"

#ifdef __cplusplus
#define OA_BEGIN_DECLS extern "C" {
#define OA_END_DECLS }
#else
#define OA_BEGIN_DECLS
#define OA_END_DECLS
#endif

#ifdef __GNUC__
#define OA_API __attribute__((visibility("default")))
#define OA_CHECKED __attribute__((warn_unused_result))
#define OA_PRINTF(at, first) __attribute__((format(printf, at, first)))

/** Declares a pointer that is freed when it goes out of scope. Always initialise it. */
#define OA_AUTO(type) __attribute__((cleanup(type##_cleanup))) type *
/** Lets OA_AUTO serve a type that has a `type_free` function. */
#define OA_DEFINE_AUTO(type)                                                    \
    __attribute__((unused)) static inline void type##_cleanup(type **pointer) { \
        if (*pointer)                                                           \
            type##_free(*pointer);                                              \
    }                                                                           \
    struct oa_semicolon
/** Hands over an OA_AUTO variable: gives its value and leaves it NULL. */
#define OA_MOVE(variable)                            \
    __extension__({                                  \
        __typeof__(variable) oa_moved_ = (variable); \
        (variable) = NULL;                           \
        oa_moved_;                                   \
    })
#else
#define OA_API
#define OA_CHECKED
#define OA_PRINTF(at, first)
#define OA_DEFINE_AUTO(type) struct oa_semicolon
#endif

/** Returns from the calling function if `call` fails. */
#define OA_TRY(call)                  \
    do {                              \
        oa_status oa_tried_ = (call); \
        if (oa_tried_ != OA_OK)       \
            return oa_tried_;         \
    } while (0)

/** As a length: the text ends at its first NUL. */
#define OA_TERMINATED SIZE_MAX
/** As a limit or a timeout: there is none. */
#define OA_UNLIMITED UINT64_MAX

OA_BEGIN_DECLS

/** Every status, as X(constant, number, name). Later versions may add more. */
#define OA_STATUSES(X)                                                                         \
    X(OA_OK, 0, "ok")                                                                          \
    X(OA_ERR_FAILED, 1, "failed")            /* the work was tried and went wrong */           \
    X(OA_ERR_NOMEM, 2, "out of memory")      /* or out of threads */                           \
    X(OA_ERR_INVALID, 3, "invalid")          /* an argument, a file or a value is malformed */ \
    X(OA_ERR_NOT_FOUND, 4, "not found")      /* no such run, file or prompt */                 \
    X(OA_ERR_CONFLICT, 5, "conflict")        /* someone else got there first */                \
    X(OA_ERR_LIMIT, 6, "limit exceeded")     /* of size, depth, steps or money */              \
    X(OA_ERR_IO, 7, "input/output")          /* a file, a store or the network */              \
    X(OA_ERR_TIMEOUT, 8, "timed out")        /* a deadline passed */                           \
    X(OA_ERR_CANCELLED, 9, "cancelled")      /* see cancel.h */                                \
    X(OA_ERR_SUSPENDED, 10, "suspended")     /* the run is saved and waits for a signal */     \
    X(OA_ERR_UNSUPPORTED, 11, "unsupported") /* by this build, version or backend */

/** What happened. The oa_error that comes with a failure says more. */
typedef enum oa_status {
#define OA_STATUS_CONSTANT(constant, number, name) constant = (number),
    OA_STATUSES(OA_STATUS_CONSTANT)
#undef OA_STATUS_CONSTANT
} oa_status;

/** A flag whose default is documented where it is declared, and may be on. */
typedef enum oa_switch {
    OA_DEFAULT = 0,
    OA_ON = 1,
    OA_OFF = 2
} oa_switch;

typedef struct oa_error oa_error;
typedef struct oa_value oa_value;

/** Releases user data that was handed over with it, on whichever thread lets go of it last. */
typedef void (*oa_free_fn)(void *data);

/** A few words for a status, never NULL. */
OA_API const char *oa_status_name(oa_status status);

/** The version of the library, such as "1.1.0". */
OA_API const char *oa_version(void);

/** Allocates (`block` is NULL), resizes, or frees (`size` is 0), with malloc's alignment.
 *  Returns NULL if it cannot. Threads: called from any, and calls overlap. */
typedef void *(*oa_allocator_fn)(void *block, size_t size, void *data);

/** Routes the library's own memory through `allocator`. The libraries that it links keep theirs.
 *  @return OA_ERR_CONFLICT if the library has already allocated: call this first, once. */
OA_API OA_CHECKED oa_status oa_set_allocator(oa_allocator_fn allocator, void *data);

OA_END_DECLS

#endif
