/* The table of element types. */
#include "base/element.h"

#define X(id, ...) [ELEMENT_##id] = {__VA_ARGS__},
const ElementInfo element_info[ELEMENT_COUNT] = {SPRAT_ELEMENTS(X)};
#undef X
