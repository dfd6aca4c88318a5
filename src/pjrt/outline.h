/* An executable as one of its devices sees it: the shards, and the collectives in order. */
#ifndef SPRAT_PJRT_OUTLINE_H
#define SPRAT_PJRT_OUTLINE_H

#include "base/text.h"
#include "format/executable.h"

/* Writes StableHLO text, in which calls of "sprat.local" stand for all else that a device does. */
void write_outline(Text *text, const ExecutableParts *parts);

#endif
