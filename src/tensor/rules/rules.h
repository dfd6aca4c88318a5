/* The type rules, and the checks that they share. Private to this folder.
 *
 * The rules are the compiler's guard against bad input: whatever passes them stays inside its
 * buffers. So they trust no number in an attribute, and their arithmetic is checked. */
#ifndef SPRAT_TENSOR_RULES_RULES_H
#define SPRAT_TENSOR_RULES_RULES_H

#include "tensor/ir.h"

typedef struct {
    Arena *arena;
    Op *op;           /* its `results` has room for one value */
    TensorType given; /* see OpSpec.type */
} Typing;

/* The given type from which the rule would make the results of `op` again. */
static inline TensorType given_type(const Op *op)
{
    if (op->result_count == 0)
        return scalar_type(ELEMENT_TOKEN);
    return op->results[op->code == OP_RANDOM_BITS].type;
}

/* Checks the op, and sets the number and the types of its results. */
void apply_type_rule(const Typing *t);

#define X(id, name, operands, regions, traits, rule, ...) void rule(const Typing *t);
SPRAT_OPS(X)
#undef X

#define REQUIRE(t, condition, ...) \
    ((condition) ? (void)0 : op_fail((t)->arena, (t)->op, ERROR_INVALID_ARGUMENT, __VA_ARGS__))

/* Sets of element classes. */
enum {
    INTEGERS = 1 << CLASS_SIGNED | 1 << CLASS_UNSIGNED,
    LOGICALS = INTEGERS | 1 << CLASS_BOOL,
    FLOATS = 1 << CLASS_FLOAT,
    INEXACTS = FLOATS | 1 << CLASS_COMPLEX,
    NUMBERS = INTEGERS | INEXACTS,
    NON_TOKENS = LOGICALS | INEXACTS,
};

/* A set of dimensions, a bit each. */
typedef uint64_t DimSet;
_Static_assert(MAX_RANK <= 64, "a DimSet holds every dimension");

static inline bool dim_in(DimSet set, int64_t dim)
{
    return set >> dim & 1;
}

static inline TensorType typing_operand(const Typing *t, int index)
{
    return t->op->operands[index]->type;
}

static inline void typing_result(const Typing *t, TensorType type)
{
    t->op->result_count = 1;
    t->op->results[0].type = type;
}

/* Room for any number of results, whose types the caller sets. */
Value *typing_results(const Typing *t, int count);

/* `count` results of one shape, with the element types of the first `count` operands. */
void typing_results_shaped(const Typing *t, int count, TensorType shape);

/* The given shape, checked and copied. */
TensorType typing_given(const Typing *t, ElementType element);

int64_t typing_add(const Typing *t, int64_t a, int64_t b);
int64_t typing_multiply(const Typing *t, int64_t a, int64_t b);

/* The size of `size` elements that lie `step` apart. */
int64_t typing_dilate(const Typing *t, int64_t size, int64_t step);

/* These return an attribute, once it is known to be: one number in a range; `count` numbers of at
 * least `low`; distinct dimensions below `rank`; the same in ascending order. */
int64_t require_number(const Typing *t, int attr, int64_t low, int64_t high);
const int64_t *require_list(const Typing *t, int attr, int count, int64_t low);
DimSet require_dims(const Typing *t, int attr, int rank);
DimSet require_ascending_dims(const Typing *t, int attr, int rank);

/* A negative `expected` allows any count. */
void require_count(const Typing *t, const char *what, int count, int expected);
void require_class(const Typing *t, ElementType element, unsigned classes);
void require_type(const Typing *t, const char *what, int index, TensorType type,
                  TensorType expected);

static inline void require_operand(const Typing *t, int index, TensorType expected)
{
    require_type(t, "operand", index, typing_operand(t, index), expected);
}

/* The `count` operands from `first` have one shape, which is returned. */
TensorType require_one_shape(const Typing *t, int first, int count);

/* The operands from `first` to the last are integers: scalars, or of the shape `shape`. */
void require_starts(const Typing *t, int first, TensorType shape);

/* The `count` operands from `first` have the given shape and the first operands' element types. */
void require_partners(const Typing *t, int first, int count, TensorType shape);

/* The operands are inputs of one shape and a scalar for each. Returns the number of inputs. */
int require_inputs_and_initials(const Typing *t);

/* The region takes an element of each of the first `count` operands, twice, and yields one. */
void require_combining_region(const Typing *t, int count);

void require_region_counts(const Typing *t, const Block *region, int arguments, int yields);

#endif
