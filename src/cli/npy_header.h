/* The header of a .npy file, which is a Python dictionary written as a literal. */
#ifndef SPRAT_CLI_NPY_HEADER_H
#define SPRAT_CLI_NPY_HEADER_H

#include "format/executable.h"

typedef struct {
    char descr[32]; /* as in "<f4" */
    bool fortran_order;
    int rank;
    int64_t dims[MAX_RANK];
} NpyHeader;

Error *npy_header_parse(const char *text, NpyHeader *out);

#endif
