/* Reads a portable StableHLO artifact into tensor IR. */
#ifndef SPRAT_READER_READER_H
#define SPRAT_READER_READER_H

#include "base/bytes.h"
#include "tensor/ir.h"

/* Bad bytes or an unsupported operation end the compile. The module may point into `artifact`.
 * Unless `arguments` is NULL, they give the shapes that it leaves symbolic, and must fit the rest.
 */
Module *read_artifact(Arena *arena, Bytes artifact, const Port *arguments, int argument_count);

#endif
