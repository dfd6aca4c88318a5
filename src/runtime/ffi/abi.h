/* The binary interface of XLA's FFI, version 0.6: what a handler and its host pass each other.
 *
 * The layouts and numbers are those of xla/ffi/api/c_api.h. A handler compares each `struct_size`
 * with the offset at which the last field of its version ends: see FFI_HEAD. */
#ifndef SPRAT_RUNTIME_FFI_ABI_H
#define SPRAT_RUNTIME_FFI_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { FFI_MAJOR_VERSION = 0, FFI_MINOR_VERSION = 6, FFI_OLDEST_MINOR_VERSION = 1 };

typedef struct FfiExtension {
    size_t struct_size;
    int32_t type;
    struct FfiExtension *next;
} FfiExtension;

/* How most structs begin. */
typedef struct {
    size_t struct_size;
    FfiExtension *extensions;
} FfiHead;

#define FFI_SIZE(Type, last) (offsetof(Type, last) + sizeof(__typeof__(((Type *)0)->last)))
#define FFI_HEAD(Type, last)       \
    {                              \
        FFI_SIZE(Type, last), NULL \
    }

/* The host defines these three. An error's code is a canonical status code. */
typedef struct SpratError FfiError;
typedef struct FfiContext FfiContext;
typedef struct FfiFuture FfiFuture;

typedef enum {
    FFI_PRED = 1,
    FFI_S8 = 2,
    FFI_S16 = 3,
    FFI_S32 = 4,
    FFI_S64 = 5,
    FFI_U8 = 6,
    FFI_U16 = 7,
    FFI_U32 = 8,
    FFI_U64 = 9,
    FFI_F16 = 10,
    FFI_F32 = 11,
    FFI_F64 = 12,
    FFI_C64 = 15,
    FFI_BF16 = 16,
    FFI_TOKEN = 17,
    FFI_C128 = 18,
    FFI_F8E5M2 = 19,
    FFI_F8E4M3FN = 20,
    FFI_S4 = 21,
    FFI_U4 = 22,
    FFI_F8E4M3B11FNUZ = 23,
    FFI_F8E5M2FNUZ = 24,
    FFI_F8E4M3FNUZ = 25,
    FFI_S2 = 26,
    FFI_U2 = 27,
    FFI_F8E4M3 = 28,
    FFI_F8E3M4 = 29,
    FFI_S1 = 30,
    FFI_U1 = 31,
    FFI_F4E2M1FN = 32,
    FFI_F8E8M0FNU = 33,
} FfiType;

/* Elements of less than a byte are packed, the first in the low bits. A token has rank 0. */
typedef struct {
    FfiHead head;
    FfiType type;
    void *data;
    int64_t rank;
    const int64_t *dims;
} FfiBuffer;

enum { FFI_KIND_BUFFER = 1 };

/* The operands, or the results. */
typedef struct {
    FfiHead head;
    int64_t count;
    const int32_t *kinds; /* all FFI_KIND_BUFFER */
    FfiBuffer *const *buffers;
} FfiBuffers;

typedef struct {
    const char *at;
    size_t size;
} FfiString;

typedef struct {
    FfiType type;
    const void *value;
} FfiScalar;

typedef struct {
    FfiType type;
    size_t count;
    const void *data;
} FfiArray;

typedef enum {
    FFI_ATTRIBUTE_ARRAY = 1,      /* FfiArray */
    FFI_ATTRIBUTE_DICTIONARY = 2, /* FfiAttributes */
    FFI_ATTRIBUTE_SCALAR = 3,     /* FfiScalar */
    FFI_ATTRIBUTE_STRING = 4,     /* FfiString */
} FfiAttributeKind;

/* Sorted by name. */
typedef struct {
    FfiHead head;
    int64_t count;
    const FfiAttributeKind *kinds;
    const FfiString *const *names;
    const void *const *values;
} FfiAttributes;

typedef enum { FFI_INSTANTIATE, FFI_PREPARE, FFI_INITIALIZE, FFI_EXECUTE } FfiStage;
enum { FFI_STAGE_COUNT = FFI_EXECUTE + 1 };

typedef struct FfiApi FfiApi;

/* Its `struct_size` ends at `attributes`. */
typedef struct {
    FfiHead head;
    const FfiApi *api;
    FfiContext *context;
    FfiStage stage;
    FfiBuffers operands, results;
    FfiAttributes attributes;
    FfiFuture *future; /* set by a handler that returns before it has finished */
} FfiCallFrame;

typedef FfiError *(*FfiHandler)(FfiCallFrame *frame);

typedef struct {
    FfiHead head;
    int major, minor;
} FfiVersion;

/* Its `struct_size` ends at `traits`. */
typedef struct {
    size_t struct_size;
    FfiVersion version;
    uint32_t traits;
    int64_t state_type;
} FfiMetadata;

/* Given a frame with this extension, a handler fills in the metadata and does nothing else. */
enum { FFI_EXTENSION_METADATA = 1 };
typedef struct {
    FfiExtension extension;
    FfiMetadata *metadata;
} FfiMetadataExtension;

typedef struct {
    FfiHead head;
    void (*destroy)(void *object);
} FfiTypeInfo;

/* The arguments of the host's functions. */

typedef struct {
    FfiHead head;
    const char *message;
    int32_t code;
} FfiErrorCreate;

typedef struct {
    FfiHead head;
    FfiError *error;
    const char *message; /* out; absent when the error is being destroyed */
    int32_t code;        /* out; absent in older versions too */
} FfiErrorUse;

typedef struct {
    FfiHead head;
    FfiString name, platform;
    FfiHandler stages[FFI_STAGE_COUNT];
    union {
        uint32_t early_traits; /* the last field, in versions with no record stage */
        FfiHandler record;     /* for command buffers, which Sprat does not make */
    };
    uint32_t traits;
} FfiHandlerRegister;

typedef struct {
    FfiHead head;
    FfiString name;
    int64_t *type; /* in and out */
    const FfiTypeInfo *info;
} FfiTypeRegister;

typedef struct {
    FfiHead head;
    FfiContext *context;
    void *stream; /* out */
} FfiStreamGet;

typedef struct {
    FfiHead head;
    FfiContext *context;
    const int64_t *type;
    void *data; /* out */
} FfiUserDataGet;

typedef struct {
    FfiHead head;
    FfiContext *context;
    FfiStage stage;
    const int64_t *type;
    void *state; /* in or out */
} FfiStateUse;

typedef struct {
    FfiHead head;
    FfiContext *context;
    size_t size, alignment;
    void *data; /* out */
} FfiMemoryAllocate;

typedef struct {
    FfiHead head;
    FfiContext *context;
    size_t size;
    void *data;
} FfiMemoryFree;

typedef struct {
    FfiHead head;
    FfiContext *context;
    void (*task)(void *data);
    void *data;
} FfiSchedule;

typedef struct {
    FfiHead head;
    FfiContext *context;
    int64_t *count; /* out */
} FfiThreadCount;

typedef struct {
    FfiHead head;
    FfiFuture *future; /* out, when it is being created */
    FfiError *error;   /* only when it fails; the host takes it over */
} FfiFutureUse;

typedef struct {
    FfiHead head;
    FfiContext *context;
    int64_t id; /* out */
} FfiRunIdGet;

typedef struct {
    FfiHead head;
    FfiContext *context;
    int32_t ordinal; /* out */
} FfiDeviceOrdinalGet;

typedef struct {
    FfiHead head;
    FfiContext *context;
    int64_t type;
    const void *extension; /* out; NULL if the host has none of that type */
} FfiExtensionFind;

typedef struct {
    FfiHead head;
    FfiContext *context;
    const FfiAttributes *options; /* out */
} FfiCustomOptionsGet;

typedef struct {
    FfiHead head;
    FfiContext *context;
    int32_t replica, partition, replica_count, partition_count; /* out */
} FfiLogicalDeviceGet;

struct FfiApi {
    FfiHead head;
    FfiVersion version;
    const void *internal;
    FfiError *(*error_create)(FfiErrorCreate *);
    void (*error_details)(FfiErrorUse *);
    void (*error_destroy)(FfiErrorUse *);
    FfiError *(*handler_register)(FfiHandlerRegister *);
    FfiError *(*stream_get)(FfiStreamGet *);
    FfiError *(*type_register)(FfiTypeRegister *);
    FfiError *(*user_data_get)(FfiUserDataGet *);
    FfiError *(*state_set)(FfiStateUse *);
    FfiError *(*state_get)(FfiStateUse *);
    FfiError *(*memory_allocate)(FfiMemoryAllocate *);
    FfiError *(*memory_free)(FfiMemoryFree *);
    FfiError *(*schedule)(FfiSchedule *);
    FfiError *(*thread_count)(FfiThreadCount *);
    FfiError *(*future_create)(FfiFutureUse *);
    FfiError *(*future_set_available)(FfiFutureUse *);
    FfiError *(*future_set_error)(FfiFutureUse *);
    FfiError *(*run_id_get)(FfiRunIdGet *);
    FfiError *(*device_ordinal_get)(FfiDeviceOrdinalGet *);
    FfiError *(*extension_find)(FfiExtensionFind *);
    FfiError *(*custom_options_get)(FfiCustomOptionsGet *);
    FfiError *(*logical_device_get)(FfiLogicalDeviceGet *);
};

#endif
