/* What the mock of CUDA's driver shares with the kernels that the mock of NVRTC builds. */
#ifndef MOCK_CUDA_H
#define MOCK_CUDA_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    unsigned group, item;
    uint64_t shadow; /* from an address on the device to the bytes that it stands for */
    void (*barrier)(void);
} MockThread;

/* A module has one for each kernel, named "mock_" and the kernel's name. */
typedef struct {
    void (*run)(const MockThread *thread, const uint64_t *words);
    int word_count;
    bool has_barriers;
} MockKernel;

#endif
