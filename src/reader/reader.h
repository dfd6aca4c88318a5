/* Reads a portable StableHLO artifact into tensor IR. */
#ifndef SPRAT_READER_READER_H
#define SPRAT_READER_READER_H

#include "base/bytes.h"
#include "tensor/ir.h"

/* Bad bytes or an unsupported operation end the compile. The module may point into `artifact`. */
Module *read_artifact(Arena *arena, Bytes artifact);

#endif
