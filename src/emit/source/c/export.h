/* A whole program as plain C99: one file and its header. */
#ifndef SPRAT_EMIT_SOURCE_C_EXPORT_H
#define SPRAT_EMIT_SOURCE_C_EXPORT_H

#include "format/call_site.h"
#include "kernel/ir.h"

typedef struct {
    const char *name, *title; /* what the C names start with, and the program's own; any text */
    const Signature *signature;
    const KModule *kernels;
    Bytes constants;
    const CallSite *call_sites;
    int call_site_count;
    int64_t scratch_size;
    bool flushes_denormals;
} CProgram;

typedef struct {
    const char *header, *code;
} CSource;

/* The code repeats the header's declarations, since not every file's name can be included. */
CSource emit_c(Arena *arena, const CProgram *program);

#endif
