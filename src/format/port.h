/* Questions about the shape and layout of an array. */
#ifndef SPRAT_FORMAT_PORT_H
#define SPRAT_FORMAT_PORT_H

#include "format/executable.h"

/* Fails on a rank past MAX_RANK, a negative dimension, a layout that is no permutation, or a size
 * that no machine could hold. The other functions take ports that have passed. */
Error *port_check(const Port *port);

size_t port_size(const Port *port);

/* The `minor_to_major` of the default layout. */
const int64_t *port_row_major(int rank);

/* The bytes from one index to the next, for each dimension. */
void port_strides(const Port *port, int64_t *strides);

bool port_same_type(const Port *a, const Port *b);
bool port_same_layout(const Port *a, const Port *b);

/* The type, as in "f32[2,3]", for messages. A very long one is cut short. */
typedef struct {
    char text[128];
} PortName;
PortName port_name(const Port *port);

#endif
