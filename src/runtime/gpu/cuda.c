/* CUDA, through its driver API, with NVRTC to build the kernels. Sprat works in each GPU's
 * primary context, which is the one that handlers written against CUDA's runtime API use. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/os/library.h"
#include "runtime/gpu/cuda_api.h"
#include "runtime/gpu/driver.h"

#define DRIVER_ADVICE "the target cuda needs an NVIDIA GPU and its driver: install the driver"
#define NVRTC_ADVICE                                                                             \
    "the target cuda needs NVRTC 12 or 13, no later than the driver: install the CUDA toolkit, " \
    "and put its libraries where the loader looks"

#define X(name, parameters) int(*name) parameters;
typedef struct {
    SPRAT_CUDA_FUNCTIONS(X)
} DriverFunctions;

typedef struct {
    SPRAT_NVRTC_FUNCTIONS(X)
} CompilerFunctions;
#undef X

static DriverFunctions cu;
static CompilerFunctions nvrtc;

typedef struct {
    void *context, *stream;
    int architecture;
} CudaGpu;

typedef struct {
    void *module;
    void *functions[];
} CudaKernels;

static Error *check(int status, const char *action)
{
    if (!status)
        return NULL;
    const char *text = NULL;
    cu.GetErrorString(status, &text);
    return errorf(status == CUDA_OUT_OF_MEMORY ? ERROR_RESOURCE_EXHAUSTED : ERROR_INTERNAL,
                  "CUDA could not %s: %s (error %d)", action, text ? text : "unknown", status);
}

static int describe_device(int device, GpuInfo *out)
{
    int major = 0, minor = 0;
    int status = cu.DeviceGetAttribute(&major, CUDA_COMPUTE_CAPABILITY_MAJOR, device);
    if (!status)
        status = cu.DeviceGetAttribute(&minor, CUDA_COMPUTE_CAPABILITY_MINOR, device);
    if (!status)
        status = cu.DeviceGetName(out->name, sizeof out->name - 1, device);
    out->cuda_architecture = 10 * major + minor;
    return status ? status : cu.DeviceTotalMem_v2(&out->memory_size, device);
}

/* NVRTC 13 builds for nothing older than Turing. */
static bool all_suit_nvrtc_13(int gpu_count)
{
    for (int i = 0, device = 0; i < gpu_count; i++) {
        GpuInfo facts = {0};
        if (cu.DeviceGet(&device, i) || describe_device(device, &facts) ||
            facts.cuda_architecture < CUDA_TURING)
            return false;
    }
    return true;
}

static Error *load_compiler(int gpu_count)
{
    static const LibrarySymbol symbols[] = {
#define X(name, parameters) {"nvrtc" #name, offsetof(CompilerFunctions, name)},
        SPRAT_NVRTC_FUNCTIONS(X)
#undef X
    };
    /* A driver cannot load what a compiler of a later major version builds. */
    int driver_version = 0;
    cu.DriverGetVersion(&driver_version);
    if (driver_version >= 13000 && all_suit_nvrtc_13(gpu_count)) {
        Error *error =
            library_load(NVRTC_13_LIBRARY, symbols, COUNT_OF(symbols), &nvrtc, NVRTC_ADVICE);
        if (!error)
            return NULL;
        error_free(error);
    }
    return library_load(NVRTC_12_LIBRARY, symbols, COUNT_OF(symbols), &nvrtc, NVRTC_ADVICE);
}

static Error *start(int *gpu_count)
{
    static const LibrarySymbol symbols[] = {
#define X(name, parameters) {"cu" #name, offsetof(DriverFunctions, name)},
        SPRAT_CUDA_FUNCTIONS(X)
#undef X
    };
    Error *error = library_load(CUDA_LIBRARY, symbols, COUNT_OF(symbols), &cu, DRIVER_ADVICE);
    if (error)
        return error;
    int status = cu.Init(0);
    if (!status)
        status = cu.DeviceGetCount(gpu_count);
    if (status)
        return error_context(check(status, "start"), DRIVER_ADVICE);
    return *gpu_count ? load_compiler(*gpu_count)
                      : errorf(ERROR_FAILED_PRECONDITION, DRIVER_ADVICE " (there is no device)");
}

/* The thread's current context is also the current device of CUDA's runtime API, so it is put back
 * after each use. */
static int push_context(const CudaGpu *context)
{
    return cu.CtxPushCurrent_v2(context->context);
}

/* Passes on the status of what was done in the context. */
static int pop_context(int status)
{
    void *popped = NULL;
    cu.CtxPopCurrent_v2(&popped);
    return status;
}

static Error *open_gpu(int index, GpuInfo *out)
{
    CudaGpu *context = calloc(1, sizeof *context);
    if (!context)
        return error_out_of_memory();
    int device = 0;
    int status = cu.DeviceGet(&device, index);
    if (!status)
        status = describe_device(device, out);
    if (!status)
        status = cu.DevicePrimaryCtxRetain(&context->context, device);
    if (!status)
        status = push_context(context);
    if (!status)
        status = pop_context(cu.StreamCreate(&context->stream, CUDA_STREAM_NON_BLOCKING));
    if (status) {
        free(context);
        return check(status, "open the device");
    }
    context->architecture = out->cuda_architecture;
    out->handle = context;
    out->stream = context->stream;
    return NULL;
}

static Error *enter(void *handle)
{
    return check(push_context(handle), "use the device");
}

static void leave(void)
{
    pop_context(0);
}

static Error *allocate(void *handle, size_t size, void **out)
{
    uint64_t address = 0;
    int status = push_context(handle);
    if (!status)
        status = pop_context(cu.MemAlloc_v2(&address, size));
    *out = (void *)(uintptr_t)address;
    return status ? error_context(check(status, "allocate"), "%zu bytes", size) : NULL;
}

static void release(void *handle, void *memory)
{
    if (!push_context(handle))
        pop_context(cu.MemFree_v2((uintptr_t)memory));
}

/* Sets *out to the image, or on a failure to the log, for the caller to free. */
static Error *compile_program(void *program, int architecture, bool flushes_denormals, char **out)
{
    char machine[sizeof "--gpu-architecture=sm_" + 12];
    (void)snprintf(machine, sizeof machine, "--gpu-architecture=sm_%d", architecture);
    const char *options[] = {machine, "--fmad=false", "--disable-warnings",
                             flushes_denormals ? "--ftz=true" : "--ftz=false"};
    int status = nvrtc.CompileProgram(program, COUNT_OF(options), options);
    size_t size = 0;
    (status ? nvrtc.GetProgramLogSize : nvrtc.GetCUBINSize)(program, &size);
    *out = calloc(size + 1, 1);
    if (!*out)
        return error_out_of_memory();
    int copied = (status ? nvrtc.GetProgramLog : nvrtc.GetCUBIN)(program, *out);
    if (!status && !copied)
        return NULL;
    return errorf(ERROR_INTERNAL, "NVRTC could not build the kernels: error %d\n%.*s",
                  status ? status : copied, MAX_LOG_BYTES, status ? *out : "");
}

static Error *load_module(const CudaGpu *context, const KernelSource *source, CudaKernels *built)
{
    void *program = NULL;
    int status = nvrtc.CreateProgram(&program, source->source, "kernels.cu", 0, NULL, NULL);
    if (status)
        return errorf(ERROR_INTERNAL, "NVRTC could not read the kernels: error %d", status);
    char *image = NULL;
    Error *error =
        compile_program(program, context->architecture, source->flushes_denormals, &image);
    nvrtc.DestroyProgram(&program);
    if (!error) {
        status = push_context(context);
        if (!status)
            status = pop_context(cu.ModuleLoadData(&built->module, image));
        error = check(status, "load kernels");
    }
    free(image);
    return error;
}

static void discard(void *handle, void *kernels)
{
    CudaKernels *built = kernels;
    if (built->module && !push_context(handle))
        pop_context(cu.ModuleUnload(built->module));
    free(built);
}

static int find_kernels(CudaKernels *built, int count)
{
    int status = 0;
    for (int i = 0; !status && i < count; i++)
        status = cu.ModuleGetFunction(&built->functions[i], built->module, kernel_name(i).text);
    return status;
}

static Error *build(void *handle, const KernelSource *source, void **kernels)
{
    CudaKernels *built = calloc(1, sizeof *built + (size_t)source->kernel_count * sizeof(void *));
    if (!built)
        return error_out_of_memory();
    Error *error = load_module(handle, source, built);
    if (!error)
        error = enter(handle);
    if (!error)
        error = check(pop_context(find_kernels(built, source->kernel_count)), "find a kernel");
    if (error)
        discard(handle, built);
    else
        *kernels = built;
    return error;
}

/* Host and GPU share one address space, so the driver can tell the direction. */
static Error *copy(void *handle, void *to, const void *from, size_t size, CopyDirection direction)
{
    (void)direction;
    const CudaGpu *context = handle;
    int status = push_context(context);
    if (!status)
        status = pop_context(cu.MemcpyAsync((uintptr_t)to, (uintptr_t)from, size, context->stream));
    return check(status, "copy");
}

static Error *launch(void *handle, void *kernels, const LaunchRequest *request)
{
    const CudaGpu *context = handle;
    KernelLaunch shape = request->shape;
    if (shape.groups > INT32_MAX)
        return errorf(ERROR_RESOURCE_EXHAUSTED, "CUDA cannot launch %" PRId64 " groups",
                      shape.groups);
    void *parameters[MAX_KERNEL_PARAMETERS];
    for (int i = 0; i < shape.word_count; i++)
        parameters[i] = (void *)&request->words[i];
    int status = push_context(context);
    if (!status)
        status = pop_context(cu.LaunchKernel(
            ((const CudaKernels *)kernels)->functions[shape.kernel], (unsigned)shape.groups, 1, 1,
            (unsigned)shape.group_size, 1, 1, 0, context->stream, parameters, NULL));
    return check(status, "launch a kernel");
}

static Error *wait_for_stream(void *handle)
{
    const CudaGpu *context = handle;
    int status = push_context(context);
    return check(status ? status : pop_context(cu.StreamSynchronize(context->stream)),
                 "finish its work");
}

const GpuDriver cuda_driver = {
    .start = start,
    .open = open_gpu,
    .allocate = allocate,
    .release = release,
    .build = build,
    .discard = discard,
    .copy = copy,
    .launch = launch,
    .wait = wait_for_stream,
    .enter = enter,
    .leave = leave,
};
