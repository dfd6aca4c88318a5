/* Reads a portable StableHLO artifact into tensor IR.
 *
 * bytecode/ decodes the bytes into the structs of mlir.h, which is the place to start reading.
 * translate/ turns those into tensor IR, and asks sharding/ what their shardings mean. */
#ifndef SPRAT_READER_READER_H
#define SPRAT_READER_READER_H

#include "base/bytes.h"
#include "tensor/ir.h"

/* Bad bytes or an unsupported operation end the compile. The module may point into `artifact`.
 * Unless `arguments` is NULL, they give the shapes that it leaves symbolic, and must fit the
 * rest. */
Module *read_artifact(Arena *arena, Bytes artifact, const Port *arguments, int argument_count);

#endif
