/* The numbers that are tuned for speed. No value of them changes what a program means, beyond the
 * order of a reduction. Bounds on compile time are not here: each stays in the file that it bounds.
 *
 * The values are for an x86-64 server core with 32 KB of first-level and 512 KB of second-level
 * cache. Each group names the cases of bench/workloads.py or bench/operations.py that exercise it.
 * To measure a number, time those cases with it halved and doubled, and read the worst ratio. */
#ifndef SPRAT_TARGET_TUNING_H
#define SPRAT_TARGET_TUNING_H

#include <stdbool.h>

typedef enum {
    ALGEBRA_CHOLESKY,
    ALGEBRA_LU,
    ALGEBRA_SUBSTITUTION,
    ALGEBRA_TRIDIAGONAL,
    ALGEBRA_QR,
    ALGEBRA_EIGH,
    ALGEBRA_SVD,
    ALGEBRA_KIND_COUNT,
} AlgebraKind;

/* The most rows of a square matrix for which a routine of linear algebra takes each form. */
typedef struct {
    int scalars;  /* It is unrolled, with each entry in a register. Not for tridiagonal ones. */
    int unrolled; /* The same, with vectors along the rows. */
    int across;   /* The members of a batch take a lane each. */
    int own, own_complex; /* It is compiled at all, in place of a call to LAPACK. */
} AlgebraSizes;

typedef struct {
    /* How much inlining may copy. Exercised by the `graph` workloads. */
    struct {
        int base_growth;   /* The budget for copied ops is this many, */
        int growth_factor; /* plus this many times the size of the program. */
    } inlining;

    /* What the partitioner sends between devices. These are estimates, not measurements. */
    struct {
        /* A slice that is at least this many times shorter than its dimension is fetched from the
         * devices that hold it, and the array is not gathered. */
        int small_slice;
        /* To gather a smaller array costs no more than to cut it along another dimension. */
        int min_recut_elements;
    } sharding;

    /* Which arrays are kept as one scalar for each element. Exercised by the `loop` workloads. */
    struct {
        int max_elements;
        /* Rows of a multiple of this many elements do better as vectors in memory. */
        int vector_row;
        /* Up to this many elements are updated by selects, and not through memory. */
        int max_selected;
    } registers;

    /* Unrolling and hoisting in the tensor IR. Exercised by the `loop` workloads. */
    struct {
        int unroll_trips;   /* A loop with more trips is never unrolled. */
        int unroll_budget;  /* The most trips times weight, where a plain op weighs 1. */
        int loop_op_weight; /* The weight of an op that has loops of its own. */
        /* An invariant op leaves its loop if it has at most this many elements, */
        int always_hoisted;
        int hoisted_growth; /* or at most this many times as many as it reads. */
    } loops;

    /* When an array is worth a transposed copy. Exercised by `nbody` and `hmc_logistic`. */
    struct {
        int min_rereads; /* A broadcast must read each element this often. */
        int long_axis;   /* An axis this long deserves to be contiguous, */
        int short_axis;  /* if the axes after it are too short for vectors of their own, */
        /* or are reduced, and so short that joining the lanes would dominate. */
        int short_reduction;
    } layout;

    /* Reductions and scans. Exercised by the `reduce` and `scan` operations. */
    struct {
        int row_block;    /* The length of a block along contiguous elements, */
        int column_block; /* and across rows, which must stay in the cache together. */
        /* With shorter rows, a reduction across them still reads memory in order. */
        int wide_row;
        int large; /* A smaller array fits the cache, and gets the long blocks. */
        /* Shorter rows than this are reduced across in groups that are at least as long. */
        int grouped_row;
        int max_unrolled;      /* Up to this many elements are combined without a loop. */
        int lane_joining_cost; /* Joining the lanes of a vector costs this many combines. */
        int extremum_cost;     /* The instructions for one step of a maximum, */
        int index_search_cost; /* and of an argmax. */
        /* Each step of a scan waits for the last, for this many instructions. */
        int scan_latency;
    } reduction;

    /* Matrix products. Exercised by the `dot` operations. */
    struct {
        /* The vectors that panels and FFTs are laid out for. A C compiler or a GPU may find them.
         */
        int vector_bytes;
        int registers;            /* How many of those a tile may use. */
        int panel_vectors;        /* The width of a tile, and so of a packed panel of the rhs. */
        int depth_unrolling;      /* The most steps of k in one trip of the inner loop, */
        int min_unrolled_work;    /* for a product of at least this many multiplications. */
        int min_rows;             /* A product needs this many rows to be worth register tiles, */
        int min_work;             /* and this many multiplications. */
        int min_complex_side;     /* A complex product this large becomes four real ones. */
        int unpacked_bytes;       /* An rhs that fits the first cache needs no packing, */
        int unpacked_rows;        /* nor does one that is used for so few rows. */
        int transposed_copy_cost; /* For one element, where a plain copy costs 1. */
        int transposed_read_cost; /* The same, for a result that is read transposed. */
        /* One row of the lhs in a block of k. A strip of rows stays in the first cache. */
        int strip_bytes;
        int rhs_block_bytes; /* The part of the rhs that stays in the second cache. */
        int max_task_rows;
        /* Rows a multiple of this many bytes apart compete for the same cache sets. */
        int crowded_stride;
    } product;

    /* When patches are copied out for a matrix product. Exercised by the `conv` operations. */
    struct {
        int min_outputs;
        int min_positions;
        int min_work;        /* In multiplications. */
        int part_elements;   /* So many elements of the patches are copied at a time, */
        int min_part_length; /* but their longer side is cut no shorter than this. */
    } convolution;

    /* Factorizations and solves. Exercised by the `linalg` operations. */
    struct {
        AlgebraSizes sizes[ALGEBRA_KIND_COUNT];
        int narrow;           /* A matrix with a side this short may be of any length, */
        int longest;          /* but for QR at most this tall, or copying it would dominate. */
        int min_batch;        /* So many matrices may take a lane each. */
        int tile_registers;   /* How many hold the sums of a product. */
        int max_unblocked;    /* A larger factorization has outer blocks, */
        int block;            /* of this many rows. */
        int min_grouped_rows; /* So many vectors get several reflectors in one pass. */
    } algebra;

    /* What is fused, and what is stored. Exercised by the `array` workloads. */
    struct {
        /* A longer reduction gets a loop nest that is shaped for it alone. */
        int max_reduction;
        /* A take of less than this share of an array computes just that share. */
        int min_sparseness;
        /* A value that so few ops make from small arrays is recomputed by each reader, */
        int max_recomputed_ops;
        int min_recomputed_count; /* if it has this many elements, */
        int min_broadcast;        /* and those arrays are this many times smaller. */
        /* A bitcast of so many elements to another size reads them from memory. */
        int min_reinterpreted;
    } fusion;

    /* Bands, which take tiles through several loop nests. Exercised by `layernorm`. */
    struct {
        int min_array_bytes; /* Smaller arrays stay in the first cache anyway. */
        int min_bytes;  /* What all the nests of a band must store. With 0, there are no bands. */
        int tile_bytes; /* The size to aim at, for the first cache. */
        int max_tile_bytes;
        int min_tiles;
        int grain_bytes; /* The least that is worth giving to a thread. */
    } bands;

    /* The shape of a loop nest, with costs in instructions. Exercised by the `map` and `move`
     * operations. */
    struct {
        /* Whether a loop is cut where a pad or a concatenation changes sides. */
        bool splits_ranges;
        int step_cost;           /* One trip of a loop. */
        int costly_op;           /* A division or a math function. */
        int gather_cost;         /* One lane of a gather, */
        double strided_cost;     /* of a load with a long stride, */
        double shuffled_cost;    /* One register of a tile, which goes through shuffles. */
        int max_shuffled_stride; /* Rows of up to this many elements are taken whole, */
        int max_tile_size;      /* while the copies of the body for a tile stay within this size. */
        int max_unrolled_steps; /* An inner loop this short is unrolled, */
        int max_unrolled_size;  /* while all the copies of the body stay within this size. */
        /* A small body works on several registers at once, which hides latency. These are the
         * largest bodies that get 8, 4 and 2 registers: without a loop inside, with one, and in a
         * reduction. */
        int sizes[3], looping_sizes[3], reducing_sizes[3];
        int strip_bytes;         /* How much of each row a transposition takes at a time. */
        int max_unblocked_lanes; /* With more rows than this, */
        int block_lanes;         /* it goes through them in blocks of this many. */
        /* The pieces of a nest with so many positions share their outer loop. */
        int min_side_by_side;
    } nest;

    /* When work is shared out, with costs in instructions. Exercised by the `array` workloads. */
    struct {
        /* Less work than this does not pay for waking threads, or for a launch. */
        int min_cost;
        int grain_cost;   /* The least that is worth one task of a thread. */
        int enough_tasks; /* So many tasks keep the threads evenly loaded. */
        /* A scatter with fewer updates runs in order, on one work-item. */
        int min_atomic_updates;
    } parallel;

    /* Sorting, with costs in instructions for one key. Exercised by the `sort` operations. */
    struct {
        int merge_cost, exchange_cost, sieve_cost, bisection_cost;
        int radix_cost;       /* For each word of the key. */
        int min_wide_digits;  /* So many keys pay for the counters of 11-bit digits. */
        int min_prefetched;   /* So many keys outgrow the second cache. */
        int min_group_length; /* A top-k takes the minima of groups, if each has this many keys. */
    } sort;

    /* Reductions in plain C, whose totals lie in memory. Exercised by tools/measure_export.py. */
    struct {
        int min_steps;     /* A shorter reduction stays in registers. */
        int min_columns;   /* With fewer results side by side, each result gets partial totals, */
        int partial_bytes; /* which fill this many bytes. */
    } totals;

    /* Reductions in the work-groups of a GPU. These are estimates, not measurements. */
    struct {
        int min_size, max_size;
        int inputs_per_item; /* A group grows until each item has at most this many inputs. */
        int enough_results;  /* So many results fill a GPU with an item for each. */
        int step_cost;       /* The instructions for one input. */
    } groups;
} Tuning;

/* NEON and GPUs have not been timed on hardware. They differ from x86-64 only where they must. */
extern const Tuning avx2_tuning, avx512_tuning, neon_tuning, gpu_tuning, plain_c_tuning;

#endif
