/* The parts of XLA's CompileOptionsProto and DeviceAssignmentProto that Sprat uses. */
#ifndef SPRAT_PJRT_OPTIONS_H
#define SPRAT_PJRT_OPTIONS_H

#include "base/error.h"
#include "base/protobuf.h"

/* Sets *device if the options assign one. A program for several devices is an error. */
Error *options_device(Bytes options, int64_t *device);

enum { ASSIGNMENT_BYTES = 8 + PROTO_VARINT_BYTES };

/* Writes the assignment of a program to one device, and returns its size. */
size_t options_put_assignment(uint8_t to[ASSIGNMENT_BYTES], int device);

#endif
