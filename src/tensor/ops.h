/* The operations of the tensor IR, each defined once.
 *
 * Source operations mirror StableHLO. `expand` rewrites them into core operations, which are all
 * that the later passes and the lowering see. Core operations address an operand by the position
 * of an element in row-major order, its flat index. */
#ifndef SPRAT_TENSOR_OPS_H
#define SPRAT_TENSOR_OPS_H

typedef enum {
    /* Every operand has the result's shape, or is a scalar that stands for all elements. */
    OP_ELEMENTWISE = 1 << 0,
    OP_COMMUTES = 1 << 1,
    OP_COSTLY = 1 << 2,  /* an element costs tens of instructions */
    OP_SOURCE = 1 << 3,  /* gone after `expand` */
    OP_CONTROL = 1 << 4, /* runs regions of whole tensors, a function or a handler */
} OpTrait;

#define UNARY(X, id, name, traits, rule) X(id, name, 1, 0, OP_ELEMENTWISE | (traits), rule, "")
#define BINARY(X, id, name, traits, rule) X(id, name, 2, 0, OP_ELEMENTWISE | (traits), rule, "")

/* Enum value, name, operands and regions (-1: any number), traits, type rule, attribute names. */
/* clang-format off */
#define SPRAT_OPS(X) \
    UNARY(X, ABS,        "abs",                   0,         infer_magnitude) \
    UNARY(X, NEGATE,     "negate",                0,         infer_number) \
    UNARY(X, SIGN,       "sign",                  0,         infer_number) \
    UNARY(X, NOT,        "not",                   0,         infer_logical) \
    UNARY(X, POPCOUNT,   "popcnt",                0,         infer_integer) \
    UNARY(X, CLZ,        "count_leading_zeros",   0,         infer_integer) \
    UNARY(X, FLOOR,      "floor",                 0,         infer_float) \
    UNARY(X, CEIL,       "ceil",                  0,         infer_float) \
    UNARY(X, ROUND_AWAY, "round_nearest_afz",     0,         infer_float) \
    UNARY(X, ROUND_EVEN, "round_nearest_even",    0,         infer_float) \
    UNARY(X, IS_FINITE,  "is_finite",             0,         infer_float_test) \
    UNARY(X, REAL,       "real",                  0,         infer_part) \
    UNARY(X, IMAG,       "imag",                  0,         infer_part) \
    UNARY(X, SQRT,       "sqrt",                  OP_COSTLY, infer_inexact) \
    UNARY(X, RSQRT,      "rsqrt",                 OP_COSTLY, infer_inexact) \
    UNARY(X, CBRT,       "cbrt",                  OP_COSTLY, infer_inexact) \
    UNARY(X, EXP,        "exponential",           OP_COSTLY, infer_inexact) \
    UNARY(X, EXP2,       "exp2",                  OP_COSTLY, infer_inexact) \
    UNARY(X, EXPM1,      "exponential_minus_one", OP_COSTLY, infer_inexact) \
    UNARY(X, LOG,        "log",                   OP_COSTLY, infer_inexact) \
    UNARY(X, LOG2,       "log2",                  OP_COSTLY, infer_inexact) \
    UNARY(X, LOG1P,      "log_plus_one",          OP_COSTLY, infer_inexact) \
    UNARY(X, LOGISTIC,   "logistic",              OP_COSTLY, infer_inexact) \
    UNARY(X, SIN,        "sine",                  OP_COSTLY, infer_inexact) \
    UNARY(X, COS,        "cosine",                OP_COSTLY, infer_inexact) \
    UNARY(X, TAN,        "tan",                   OP_COSTLY, infer_inexact) \
    UNARY(X, TANH,       "tanh",                  OP_COSTLY, infer_inexact) \
    UNARY(X, CONVERT,    "convert",               0,         infer_convert) \
    /* Between types of one width. */ \
    UNARY(X, BITCAST,    "bitcast",               0,         infer_bitcast) \
    BINARY(X, ADD,       "add",                    OP_COMMUTES, infer_same) \
    BINARY(X, SUBTRACT,  "subtract",               0,           infer_number) \
    BINARY(X, MULTIPLY,  "multiply",               OP_COMMUTES, infer_same) \
    BINARY(X, DIVIDE,    "divide",                 OP_COSTLY,   infer_number) \
    BINARY(X, REMAINDER, "remainder",              OP_COSTLY,   infer_number) \
    BINARY(X, MAXIMUM,   "maximum",                OP_COMMUTES, infer_same) \
    BINARY(X, MINIMUM,   "minimum",                OP_COMMUTES, infer_same) \
    BINARY(X, AND,       "and",                    OP_COMMUTES, infer_logical) \
    BINARY(X, OR,        "or",                     OP_COMMUTES, infer_logical) \
    BINARY(X, XOR,       "xor",                    OP_COMMUTES, infer_logical) \
    BINARY(X, SHL,       "shift_left",             0,           infer_integer) \
    BINARY(X, SHR,       "shift_right_logical",    0,           infer_integer) \
    BINARY(X, SAR,       "shift_right_arithmetic", 0,           infer_integer) \
    BINARY(X, POWER,     "power",                  OP_COSTLY,   infer_number) \
    BINARY(X, ATAN2,     "atan2",                  OP_COSTLY,   infer_inexact) \
    BINARY(X, COMPLEX,   "complex",                0,           infer_complex) \
    X(COMPARE, "compare", 2, 0, OP_ELEMENTWISE, infer_compare, "direction total_order") \
    X(SELECT,  "select",  3, 0, OP_ELEMENTWISE, infer_select,  "") \
    X(CLAMP,   "clamp",   3, 0, OP_ELEMENTWISE, infer_same,    "") \
    X(FMA,     "fma",     3, 0, OP_ELEMENTWISE, infer_float,   "") \
    X(REDUCE_PRECISION, "reduce_precision", 1, 0, OP_ELEMENTWISE, infer_reduce_precision, \
      "exponent_bits mantissa_bits") \
    \
    X(BROADCAST,     "broadcast_in_dim",     1,  0, OP_SOURCE, infer_broadcast, "dims") \
    X(TRANSPOSE,     "transpose",            1,  0, OP_SOURCE, infer_transpose, "dims") \
    X(REVERSE,       "reverse",              1,  0, OP_SOURCE, infer_reverse,   "dims") \
    X(SLICE,         "slice",                1,  0, OP_SOURCE, infer_slice, \
      "starts limits strides") \
    X(PAD,           "pad",                  2,  0, OP_SOURCE, infer_pad, "low high interior") \
    X(REINTERPRET,   "bitcast_convert",      1,  0, OP_SOURCE, infer_reinterpret, "") \
    X(DYNAMIC_SLICE, "dynamic_slice",        -1, 0, OP_SOURCE, infer_dynamic_slice, "sizes") \
    X(UPDATE_SLICE,  "dynamic_update_slice", -1, 0, OP_SOURCE, infer_update_slice, "") \
    X(GATHER,        "gather",               2,  0, OP_SOURCE, infer_gather, \
      "window_dims collapsed_dims operand_batching index_batching index_map index_dim sizes") \
    X(SCATTER,       "scatter",              -1, 1, OP_SOURCE, infer_scatter, \
      "window_dims collapsed_dims operand_batching index_batching index_map index_dim") \
    X(DOT,           "dot_general",          2,  0, OP_SOURCE, infer_dot, \
      "lhs_batching rhs_batching lhs_contracting rhs_contracting") \
    X(REDUCE_WINDOW, "reduce_window",        -1, 1, OP_SOURCE, infer_reduce_window, \
      "sizes strides base_dilations window_dilations low high") \
    X(CONVOLUTION,   "convolution",          2,  0, OP_SOURCE, infer_convolution, \
      "input_layout kernel_layout result_layout strides low high input_dilations " \
      "kernel_dilations reversed feature_groups batch_groups") \
    X(SELECT_AND_SCATTER, "select_and_scatter", 3, 2, OP_SOURCE, infer_select_and_scatter, \
      "sizes strides low high") \
    X(MAP,           "map",                  -1, 1, OP_SOURCE, infer_map, "") \
    X(FFT,           "fft",                  1,  0, OP_SOURCE, infer_fft, "kind lengths") \
    X(CHOLESKY,      "cholesky",             1,  0, OP_SOURCE, infer_cholesky, "lower") \
    X(TRIANGULAR_SOLVE, "triangular_solve",  2,  0, OP_SOURCE, infer_triangular_solve, \
      "left_side lower transpose unit_diagonal") \
    X(RANDOM_BITS,   "rng_bit_generator",    1,  0, OP_SOURCE, infer_random_bits, "algorithm") \
    /* (low or mean, high or deviation, u64 seed) */ \
    X(RANDOM,        "rng",                  3,  0, OP_SOURCE, infer_random, "distribution") \
    \
    /* Only in programs for several devices, until `partition`; `data` is in tensor/sharding.h. */ \
    /* Gives its operand, spread as the MeshSharding says. */ \
    X(SHARDING,      "sharding_constraint",  1,  0, OP_SOURCE, infer_store, "") \
    /* Gives its operand. The operands of all such ops with one `group` are spread alike. */ \
    X(SHARDING_GROUP, "sharding_group",      1,  0, OP_SOURCE, infer_store, "group") \
    /* The region takes and yields each device's part, by the ManualRegion. */ \
    X(MANUAL,        "manual_computation",   -1, 1, OP_SOURCE | OP_CONTROL, infer_manual, "") \
    /* The u32 number of the device. */ \
    X(PARTITION_ID,  "partition_id",         0,  0, OP_SOURCE, infer_partition_id, "") \
    /* `groups` lists devices, `group_size` to a group; those of a permute are (source, target). \
     * The region of a reduction combines two scalars of the operand's type. */ \
    X(ALL_REDUCE,    "all_reduce",           1,  1, OP_SOURCE, infer_collective, \
      "groups group_size") \
    X(ALL_GATHER,    "all_gather",           1,  0, OP_SOURCE, infer_collective, \
      "groups group_size dim") \
    X(REDUCE_SCATTER, "reduce_scatter",      1,  1, OP_SOURCE, infer_collective, \
      "groups group_size dim") \
    X(ALL_TO_ALL,    "all_to_all",           1,  0, OP_SOURCE, infer_collective, \
      "groups group_size split_dim concat_dim") \
    X(PERMUTE,       "collective_permute",   1,  0, OP_SOURCE, infer_collective, \
      "groups group_size") \
    X(COLLECTIVE_BROADCAST, "collective_broadcast", 1, 0, OP_SOURCE, infer_collective, \
      "groups group_size") \
    \
    /* Gives its operand, which must fold to true. Its message is in `data`. */ \
    X(SHAPE_ASSERTION, "shape_assertion",    1,  0, OP_SOURCE, infer_shape_assertion, "") \
    \
    /* The elements are in `data`, in row-major order. A splat is a view of a scalar. */ \
    X(CONSTANT,    "constant",    0,  0, 0, infer_given,       "") \
    /* Arbitrary contents, for memory that is written in full before it is read. */ \
    X(UNDEFINED,   "undefined",   0,  0, 0, infer_given,       "") \
    X(IOTA,        "iota",        0,  0, 0, infer_iota,        "dim") \
    X(RESHAPE,     "reshape",     1,  0, 0, infer_reshape,     "") \
    /* result[i] = operand[offset + sum(i[d] * strides[d])]. Strides may be 0 or negative. */ \
    X(VIEW,        "view",        1,  0, 0, infer_view,        "strides offset") \
    /* The operand, laid out in memory of its own: it is never fused into a consumer. */ \
    X(STORE,       "store",       1,  0, 0, infer_store,       "") \
    /* The operand, which no pass looks through. `contract` removes it. */ \
    X(BARRIER,     "barrier",     1,  0, 0, infer_store,       "") \
    X(CONCATENATE, "concatenate", -1, 0, 0, infer_concatenate, "dim") \
    /* (base, patch): base, but result[starts + j * steps] = patch[j]. The patch lies inside. */ \
    X(OVERLAY,     "overlay",     2,  0, 0, infer_overlay,     "starts steps") \
    /* (operand, starts...): a view that moves. To the flat index of a view, each start adds \
     * clamp(start, 0, start_limits[k]) * start_strides[k]. A start is a scalar or has the \
     * result's shape, and is of any integer type. */ \
    X(TAKE,        "take",        -1, 0, 0, infer_take, \
      "strides offset start_strides start_limits") \
    /* (targets..., updates..., starts...): the inverse of take, over the updates' shape in order. \
     * With `drop`, an element with a start out of range is skipped; else the start is clamped. \
     * The region, if any, combines (old..., new...). Dimensions with a non-zero stride and along \
     * which no start changes are the window: in it, no two elements meet. */ \
    X(PUT,         "put",         -1, -1, 0, infer_put, \
      "strides offset start_strides start_limits drop") \
    /* (inputs..., initial scalars...), combined in order by the region. `dims` ascend. */ \
    X(REDUCE,      "reduce",      -1, 1, 0, infer_reduce,      "dims") \
    /* The same with a Combiner in place of the region, and in any order. */ \
    X(FOLD,        "fold",        -1, 0, 0, infer_fold,        "dims combiner") \
    /* (inputs..., initial scalars...): the running reduction along `dim`, each element included: \
     * by the region if there is one, or else of one input by the Combiner. */ \
    X(SCAN,        "scan",        -1, -1, 0, infer_scan,        "dim combiner reverse") \
    /* Stable. The region takes two elements of each operand, and says if the first goes first. */ \
    X(SORT,        "sort",        -1, 1, 0, infer_sort,        "dim") \
    /* (u32 or u64 keys): for each line along `dim`, the i32 places of its `count` least keys, \
     * in the order that a stable sort gives them. */ \
    X(ORDER,       "order",       1,  0, 0, infer_order,       "dim count") \
    /* f32 or f64 [batch, m, n] from lhs [batch, m, k], or [batch, k, m] if `lhs_transposed`, and \
     * rhs in column panels [batch, ceil(n / width), k, width], whose last may end in padding. */ \
    X(MATMUL,      "matmul",      2,  0, 0, infer_matmul,      "lhs_transposed") \
    \
    /* (carries...), with a condition and a body. */ \
    X(WHILE,       "while",       -1, 2,  OP_CONTROL, infer_while, "") \
    /* (begin, end, carries...): the body takes (index, carries...), for begin <= index < end. \
     * The three are scalars of one integer type, which is not u64. */ \
    X(FOR,         "for",         -1, 1,  OP_CONTROL, infer_for,   "") \
    /* (i32 index): the regions take no arguments. An index out of range picks the last. */ \
    X(CASE,        "case",        1,  -1, OP_CONTROL, infer_case,  "") \
    /* A call to an outside handler; `data` is its CallSite. With effects, it comes to take and \
     * give one more bool (see passes/effects.c). After `expand`, as for the entry, the elements \
     * of each operand and result are in the order of its layout. */ \
    X(CUSTOM_CALL, "custom_call", -1, 0,  OP_CONTROL, infer_custom_call, "has_effects") \
    X(CALL,        "call",        -1, 0,  OP_CONTROL, infer_call,  "")
/* clang-format on */

#define X(id, ...) OP_##id,
typedef enum { SPRAT_OPS(X) OP_COUNT } Opcode;
#undef X

/* The places of attributes, as named in the table. */
enum { ATTR_DIMS };
enum { ATTR_DIM };
enum { COMPARE_DIRECTION, COMPARE_TOTAL_ORDER };
enum { PRECISION_EXPONENT_BITS, PRECISION_MANTISSA_BITS };
enum { SLICE_STARTS, SLICE_LIMITS, SLICE_STRIDES };
enum { PAD_LOW, PAD_HIGH, PAD_INTERIOR };
enum { DYNAMIC_SLICE_SIZES };
enum { /* gather and scatter */
       INDEXING_WINDOW_DIMS,
       INDEXING_COLLAPSED_DIMS,
       INDEXING_OPERAND_BATCHING,
       INDEXING_INDEX_BATCHING,
       INDEXING_INDEX_MAP,
       INDEXING_INDEX_DIM,
       GATHER_SIZES,
};
enum { DOT_LHS_BATCHING, DOT_RHS_BATCHING, DOT_LHS_CONTRACTING, DOT_RHS_CONTRACTING };
enum {
    WINDOW_SIZES,
    WINDOW_STRIDES,
    WINDOW_BASE_DILATIONS,
    WINDOW_DILATIONS,
    WINDOW_LOW,
    WINDOW_HIGH,
};
enum {
    CONV_INPUT_LAYOUT,
    CONV_KERNEL_LAYOUT,
    CONV_RESULT_LAYOUT,
    CONV_STRIDES,
    CONV_LOW,
    CONV_HIGH,
    CONV_INPUT_DILATIONS,
    CONV_KERNEL_DILATIONS,
    CONV_REVERSED,
    CONV_FEATURE_GROUPS,
    CONV_BATCH_GROUPS,
};
enum { SELECTION_SIZES, SELECTION_STRIDES, SELECTION_LOW, SELECTION_HIGH }; /* select_and_scatter */
enum { FFT_KIND, FFT_LENGTHS };
enum { CHOLESKY_LOWER };
enum { SOLVE_LEFT_SIDE, SOLVE_LOWER, SOLVE_TRANSPOSE, SOLVE_UNIT_DIAGONAL };
enum { RANDOM_ALGORITHM };
enum { RANDOM_DISTRIBUTION };
enum { VIEW_STRIDES, VIEW_OFFSET, START_STRIDES, START_LIMITS, PUT_DROP }; /* view, take, put */
enum { OVERLAY_STARTS, OVERLAY_STEPS };
enum { FOLD_DIMS, FOLD_COMBINER };
enum { SCAN_DIM, SCAN_COMBINER, SCAN_REVERSE };
enum { ORDER_DIM, ORDER_COUNT };
enum { MATMUL_LHS_TRANSPOSED };
enum { CUSTOM_CALL_HAS_EFFECTS };
enum { SHARDING_GROUP_ID };
enum { COLLECTIVE_GROUPS, COLLECTIVE_GROUP_SIZE, COLLECTIVE_DIM, COLLECTIVE_CONCAT_DIM };

typedef enum {
    DIRECTION_EQ,
    DIRECTION_NE,
    DIRECTION_GE,
    DIRECTION_GT,
    DIRECTION_LE,
    DIRECTION_LT,
} Direction;

/* A convolution's layout lists dimensions in this order. A kernel's "batch" is its outputs. */
enum { LAYOUT_BATCH, LAYOUT_FEATURE, LAYOUT_SPATIAL };

/* These are numbered as in VHLO. */
typedef enum { FFT_FORWARD, FFT_INVERSE, FFT_REAL, FFT_REAL_INVERSE } FftKind;
typedef enum { RANDOM_DEFAULT, RANDOM_THREEFRY, RANDOM_PHILOX } RandomAlgorithm;
enum { DISTRIBUTION_UNIFORM = 1, DISTRIBUTION_NORMAL };
enum { TRANSPOSE_NONE = 1, TRANSPOSE_PLAIN, TRANSPOSE_ADJOINT };

/* Reductions that are known to be associative and commutative. */
typedef enum {
    COMBINE_ADD,
    COMBINE_MULTIPLY,
    COMBINE_MAXIMUM,
    COMBINE_MINIMUM,
    COMBINE_AND,
    COMBINE_OR,
    COMBINE_XOR,
    COMBINE_DOT,    /* fold only: (a, b, initial), with one result, the sum of a * b */
    COMBINE_ARGMAX, /* fold only: (values, indices, two initials), with two results. A NaN wins, */
    COMBINE_ARGMIN, /* and a tie goes to the lower index. */
} Combiner;

/* The op that joins two partial results. */
extern const Opcode combiner_ops[COMBINE_DOT + 1];

typedef struct {
    const char *name;
    int operand_count, region_count;
    unsigned traits;
    const char *attribute_names; /* separated by spaces */
} OpInfo;

extern const OpInfo op_info[OP_COUNT];

#endif
