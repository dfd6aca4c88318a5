/* Compiles and runs one elementwise operation over arrays, for the tests of element code. */
#ifndef SPRAT_TESTS_ELEMENTS_H
#define SPRAT_TESTS_ELEMENTS_H

#include "each_target.h"
#include "lower/scalar/scalar.h"

/* The bits of an element of any type. Only a complex one has a second part. */
typedef struct {
    uint64_t parts[2];
} Element;

enum { MAX_SAMPLES = 1 << 18 };

typedef struct {
    int count;
    Element at[3][MAX_SAMPLES];
} Operands;

typedef struct {
    Opcode code;
    ElementType from, to; /* of all operands, and of the result */
    int64_t attributes[2];
    bool widened;  /* the result is stored as i64 or f32, which shows all of its register */
    bool flushing; /* subnormals are flushed, as they are by default in a real run */
    bool constants_may_differ;
} Operation;

/* These loop over the two types that have instructions of their own, and over their complex types.
 */
#define FOR_EACH_REAL(type) FOR_BOTH(type, ELEMENT_F32, ELEMENT_F64)
#define FOR_EACH_COMPLEX(type) FOR_BOTH(type, ELEMENT_C64, ELEMENT_C128)
#define FOR_BOTH(type, first, second)                     \
    for (ElementType type = first; type != ELEMENT_COUNT; \
         type = type == first ? second : ELEMENT_COUNT)

/* Whether the type is a float that is narrower than f32. */
static inline bool is_narrow_float(ElementType type)
{
    return accumulation_element(type) != type;
}

/* A cmocka group's setup and teardown: the state is an Operands. */
int make_operands(void **state);
int free_operands(void **state);

/* Runs the operation on scalars. The results last until the next run. */
const Element *run_on_scalars(Operation operation, const Operands *operands);
/* The same, with one operand as a constant. Each element gets code of its own. */
const Element *run_with_constant(Operation operation, const Operands *operands, int which);
/* Runs it on the scalars of HOST_TARGET, and fails unless `tested_target` gives the same bits with
 * vectors of several sizes. On HOST_TARGET, constant operands must give them too. Only a computed
 * NaN may differ. */
const Element *run_every_way(Operation operation, const Operands *operands);

Error *lowering_error(Operation operation);

/* Fails the test unless `holds`, and shows the element. */
void expect(bool holds, Operation operation, const Operands *operands, int index, Element got);

void pack_element(ElementType type, Element element, void *bytes);

/* These take f32 or f64, or a complex type for its parts. */
uint64_t real_bits(ElementType type, long double x);
long double real_value(ElementType type, uint64_t bits);
/* The spacing of the type's numbers around `x`. */
long double unit_in_last_place(ElementType type, long double x);
/* Makes the first two operands run through every pair of `values`. */
void fill_real_pairs(Operands *operands, ElementType type, int count, const double *values);

uint64_t next_sample(uint64_t *seed);
double sample_between(uint64_t *seed, double low, double high);

#endif
