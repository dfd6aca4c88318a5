/* What plain C does differently from a CPU, whose other schedules it shares. */
#ifndef SPRAT_LOWER_C_PLAIN_C_H
#define SPRAT_LOWER_C_PLAIN_C_H

#include "lower/lowering.h"

bool reduce_in_memory(Lowering *l, const Step *step);

#endif
