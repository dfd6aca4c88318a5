/* OpenCL, through the ICD loader. Arrays are in shared virtual memory, since kernels and handlers
 * both need plain addresses. */
#include "runtime/gpu/opencl.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/os/library.h"
#include "runtime/gpu/gpu.h"
#include "runtime/gpu/opencl_api.h"

enum { MAX_PLATFORMS = 16 };

#define ADVICE                                                                                   \
    "the target opencl needs an OpenCL loader and a driver with shared virtual memory: install " \
    "your GPU's, or for the CPU the Debian package pocl-opencl-icd"

typedef struct {
#define X(result, name, parameters) result(*name) parameters;
    SPRAT_OPENCL_FUNCTIONS(X)
#undef X
} Functions;

static Functions cl;
static void *found_devices[MAX_GPUS];

typedef struct {
    void *device, *context, *queue;
    uint64_t memory_flags;
} OpenclGpu;

/* A kernel holds its arguments until it is launched, so one thread uses it at a time. */
typedef struct {
    pthread_mutex_t lock;
    OpenclProgram *program;
} OpenclKernels;

static Error *check(int32_t status, const char *action)
{
    return status ? errorf(ERROR_INTERNAL, "OpenCL could not %s: error %d", action, status) : NULL;
}

static uint64_t device_number(void *device, uint32_t name)
{
    uint64_t number = 0;
    cl.GetDeviceInfo(device, name, sizeof number, &number, NULL);
    return number;
}

/* Lists the GPUs of one type on one OpenCL platform, so that all are alike. */
static int list_devices(void *platform, uint64_t types)
{
    uint32_t count = 0;
    if (cl.GetDeviceIDs(platform, types, MAX_GPUS, found_devices, &count))
        return 0;
    int kept = 0;
    for (uint32_t i = 0; i < MIN(count, MAX_GPUS); i++)
        if (device_number(found_devices[i], OPENCL_DEVICE_SVM_CAPABILITIES) &
            OPENCL_DEVICE_SVM_COARSE_GRAIN_BUFFER)
            found_devices[kept++] = found_devices[i];
    return kept;
}

Error *opencl_load(void)
{
    static const LibrarySymbol symbols[] = {
#define X(result, name, parameters) {"cl" #name, offsetof(Functions, name)},
        SPRAT_OPENCL_FUNCTIONS(X)
#undef X
    };
    static bool is_loaded; /* from then on, other threads may be reading the table */
    Error *error =
        is_loaded ? NULL : library_load(OPENCL_LIBRARY, symbols, COUNT_OF(symbols), &cl, ADVICE);
    is_loaded = !error;
    return error;
}

static Error *start(int *gpu_count)
{
    static const uint64_t best_first[] = {OPENCL_DEVICE_TYPE_GPU, OPENCL_DEVICE_TYPE_ACCELERATOR,
                                          OPENCL_DEVICE_TYPE_CPU};
    Error *error = opencl_load();
    if (error)
        return error;
    void *platforms[MAX_PLATFORMS];
    uint32_t count = 0;
    if (cl.GetPlatformIDs(MAX_PLATFORMS, platforms, &count))
        count = 0;
    for (int type = 0; type < COUNT_OF(best_first); type++) {
        for (uint32_t i = 0; i < MIN(count, MAX_PLATFORMS); i++) {
            *gpu_count = list_devices(platforms[i], best_first[type]);
            if (*gpu_count)
                return NULL;
        }
    }
    return errorf(ERROR_FAILED_PRECONDITION, ADVICE " (there is no such device)");
}

static Error *create_queue(OpenclGpu *context)
{
    int32_t status = 0;
    context->context = cl.CreateContext(NULL, 1, &context->device, NULL, NULL, &status);
    if (status)
        return check(status, "create a context");
    context->queue =
        cl.CreateCommandQueueWithProperties(context->context, context->device, NULL, &status);
    if (status)
        cl.ReleaseContext(context->context);
    return check(status, "create a queue");
}

static Error *open_gpu(int index, GpuInfo *out)
{
    OpenclGpu *context = malloc(sizeof *context);
    if (!context)
        return error_out_of_memory();
    void *device = found_devices[index];
    /* Fine-grained memory needs no mapping, but on a GPU it would be slow. */
    bool is_shared =
        device_number(device, OPENCL_DEVICE_TYPE) & OPENCL_DEVICE_TYPE_CPU &&
        device_number(device, OPENCL_DEVICE_SVM_CAPABILITIES) & OPENCL_DEVICE_SVM_FINE_GRAIN_BUFFER;
    *context = (OpenclGpu){
        .device = device,
        .memory_flags = OPENCL_MEM_READ_WRITE | (is_shared ? OPENCL_MEM_SVM_FINE_GRAIN_BUFFER : 0),
    };
    Error *error = create_queue(context);
    if (error) {
        free(context);
        return error;
    }
    *out = (GpuInfo){context, context->queue, .host_can_address = is_shared,
                     .memory_size = device_number(device, OPENCL_DEVICE_GLOBAL_MEM_SIZE)};
    cl.GetDeviceInfo(device, OPENCL_DEVICE_NAME, sizeof out->name - 1, out->name, NULL);
    return NULL;
}

static Error *allocate(void *handle, size_t size, void **out)
{
    const OpenclGpu *context = handle;
    *out = cl.SVMAlloc(context->context, context->memory_flags, size, BLOCK_ALIGNMENT);
    return *out ? NULL
                : errorf(ERROR_RESOURCE_EXHAUSTED,
                         "out of memory allocating %zu bytes on the OpenCL device", size);
}

static void release(void *handle, void *memory)
{
    cl.SVMFree(((const OpenclGpu *)handle)->context, memory);
}

static Error *build_failure(void *device, void *program, int32_t status)
{
    size_t size = 0;
    cl.GetProgramBuildInfo(program, device, OPENCL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (!log)
        return error_out_of_memory();
    cl.GetProgramBuildInfo(program, device, OPENCL_PROGRAM_BUILD_LOG, size, log, NULL);
    Error *error = errorf(ERROR_INTERNAL, "OpenCL could not build the kernels: error %d\n%.*s",
                          status, MAX_LOG_BYTES, log);
    free(log);
    return error;
}

static Error *build_program(void *device, void *program, const KernelSource *source)
{
    bool divides_exactly = device_number(device, OPENCL_DEVICE_SINGLE_FP_CONFIG) &
                           OPENCL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    char text[sizeof "-w -cl-denorms-are-zero -cl-fp32-correctly-rounded-divide-sqrt"];
    (void)snprintf(text, sizeof text, "-w%s%s",
                   source->flushes_denormals ? " -cl-denorms-are-zero" : "",
                   divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    int32_t status = cl.BuildProgram(program, 1, &device, text, NULL, NULL);
    Error *error = status ? build_failure(device, program, status) : NULL;
    if (!error || device_number(device, OPENCL_DEVICE_DOUBLE_FP_CONFIG))
        return error;
    return error_context(error, "the device has no float64, which sin, cos, tan, remainders and "
                                "conversions from int32 to bfloat16 also use");
}

static Error *build_kernels(void *context, void *device, const KernelSource *source,
                            OpenclProgram *built)
{
    int32_t status = 0;
    built->program = cl.CreateProgramWithSource(context, 1, &source->source, NULL, &status);
    if (status)
        return check(status, "read the kernels");
    Error *error = build_program(device, built->program, source);
    for (; !error && built->count < source->kernel_count; built->count += !error) {
        built->kernels[built->count] =
            cl.CreateKernel(built->program, kernel_name(built->count).text, &status);
        error = check(status, "find a kernel");
    }
    return error;
}

void opencl_release(OpenclProgram *program)
{
    for (int i = 0; i < program->count; i++)
        cl.ReleaseKernel(program->kernels[i]);
    if (program->program)
        cl.ReleaseProgram(program->program);
    free(program);
}

Error *opencl_build(void *context, void *device, const KernelSource *source, OpenclProgram **out)
{
    OpenclProgram *built = calloc(1, sizeof *built + (size_t)source->kernel_count * sizeof(void *));
    if (!built)
        return error_out_of_memory();
    built->kernels = (void **)(built + 1);
    Error *error = build_kernels(context, device, source, built);
    if (error)
        opencl_release(built);
    else
        *out = built;
    return error;
}

static void discard(void *handle, void *kernels)
{
    (void)handle;
    OpenclKernels *built = kernels;
    opencl_release(built->program);
    pthread_mutex_destroy(&built->lock);
    free(built);
}

static Error *build(void *handle, const KernelSource *source, void **kernels)
{
    const OpenclGpu *context = handle;
    OpenclKernels *built = malloc(sizeof *built);
    if (!built)
        return error_out_of_memory();
    Error *error = opencl_build(context->context, context->device, source, &built->program);
    if (error) {
        free(built);
        return error;
    }
    pthread_mutex_init(&built->lock, NULL);
    *kernels = built;
    return NULL;
}

static Error *copy(void *handle, void *to, const void *from, size_t size, CopyDirection direction)
{
    (void)direction;
    void *queue = ((const OpenclGpu *)handle)->queue;
    return check(cl.EnqueueSVMMemcpy(queue, false, to, from, size, 0, NULL, NULL), "copy");
}

static Error *launch(void *handle, void *kernels, const LaunchRequest *request)
{
    OpenclKernels *built = kernels;
    void *kernel = built->program->kernels[request->shape.kernel];
    size_t group_size = (size_t)request->shape.group_size;
    size_t items = (size_t)request->shape.groups * group_size;
    pthread_mutex_lock(&built->lock);
    int32_t status =
        cl.SetKernelExecInfo(kernel, OPENCL_KERNEL_EXEC_INFO_SVM_PTRS,
                             (size_t)request->reachable_count * sizeof(void *), request->reachable);
    for (uint32_t i = 0; !status && i < request->shape.word_count; i++)
        status = cl.SetKernelArg(kernel, i, sizeof(uint64_t), &request->words[i]);
    if (!status)
        status = cl.EnqueueNDRangeKernel(((const OpenclGpu *)handle)->queue, kernel, 1, NULL,
                                         &items, &group_size, 0, NULL, NULL);
    pthread_mutex_unlock(&built->lock);
    return check(status, "launch a kernel");
}

static Error *wait_for_stream(void *handle)
{
    return check(cl.Finish(((const OpenclGpu *)handle)->queue), "finish its work");
}

const GpuDriver opencl_driver = {
    .start = start,
    .open = open_gpu,
    .allocate = allocate,
    .release = release,
    .build = build,
    .discard = discard,
    .copy = copy,
    .launch = launch,
    .wait = wait_for_stream,
};
