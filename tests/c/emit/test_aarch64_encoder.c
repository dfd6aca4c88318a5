/* Every row of the AArch64 instruction table, against GNU binutils. Each instruction is written
 * twice, as its word and as text for the assembler, and the disassembler must print the same. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "emit/aarch64/encode.h"

#define BINUTILS "aarch64-linux-gnu-"

enum { TRIES = 24, BITMASKS = 5334 };

#define X(id, bits, shape, lanes, immediate, assembly) [A64_##id] = assembly,
static const char *const templates[A64_OP_COUNT] = {SPRAT_A64_OPS(X)};
#undef X

static const char *const conditions[] = {"eq", "ne", "hs", "lo", "mi", "pl", "vs",
                                         "vc", "hi", "ls", "ge", "lt", "gt", "le"};

/* ---- Instructions as text ---- */

static char size_letter(int bytes)
{
    return "bhsdq"[__builtin_ctz((unsigned)bytes)];
}

static void print_general(FILE *out, int bytes, int reg)
{
    if (reg == ZR)
        fprintf(out, "%czr", bytes == 8 ? 'x' : 'w');
    else
        fprintf(out, "%c%d", bytes == 8 ? 'x' : 'w', reg);
}

static bool is_general_view(char view)
{
    return strchr("rwxg", view);
}

static void print_register(FILE *out, const A64Inst *inst, char view, int reg)
{
    int lane = inst->shape.lane, bytes = inst->shape.whole ? 16 : 8, v = (reg - V16 + 16) % 32;
    if (is_general_view(view))
        print_general(out, view == 'r' ? lane : view == 'g' ? inst->imm : view == 'x' ? 8 : 4, reg);
    else if (view == 'c')
        fputs(conditions[reg], out);
    else if (view == 'e')
        fprintf(out, "v%d.%c", v, size_letter(lane));
    else if (strchr("fdh", view))
        fprintf(out, "%c%d", view == 'f' ? size_letter(lane) : view, v);
    else if (view == 'v' || view == 'b')
        fprintf(out, "v%d.%d%c", v, bytes / (view == 'v' ? lane : 1),
                size_letter(view == 'v' ? lane : 1));
    else
        fprintf(out, "v%d.%d%c", v, (view == 'l' ? 8 : bytes / 2) / lane, size_letter(2 * lane));
}

static void print_address(FILE *out, const A64Inst *inst)
{
    fprintf(out, inst->n == SP ? "[sp" : "[x%d", inst->n);
    if (inst->m == ZR)
        fprintf(out, ", #%" PRId64 "]", inst->imm);
    else
        fprintf(out, inst->imm ? ", x%d, lsl #%d]" : ", x%d]", inst->m,
                __builtin_ctz(inst->shape.lane));
}

static void print_immediate(FILE *out, const A64Inst *inst)
{
    static const char *const shifts[] = {"lsl", "lsr", "asr"};
    int64_t imm = inst->imm;
    int place = imm ? __builtin_ctzll((uint64_t)imm) / 16 * 16 : 0;
    switch (a64_rows[inst->op].immediate_field) {
    case FIELD_SHIFTED:
        fprintf(out, "%s #%d", shifts[imm / 64], (int)imm % 64);
        break;
    case FIELD_IMM16:
        fprintf(out, "#%" PRIu64 ", lsl #%d", (uint64_t)imm >> place, place);
        break;
    case FIELD_COND:
        fputs(conditions[imm], out);
        break;
    case FIELD_LANES:
        fprintf(out, "%d", (int)imm % 16);
        break;
    case FIELD_REL19:
    case FIELD_REL26:
    case FIELD_PAGES:
        fprintf(out, ".+%" PRId64, imm);
        break;
    case FIELD_ADDRESS:
        print_address(out, inst);
        break;
    default:
        fprintf(out, "%" PRId64, imm);
    }
}

static void print_instruction(FILE *out, const A64Inst *inst)
{
    for (const char *at = templates[inst->op]; *at; at++) {
        if (*at != '%') {
            fputc(*at, out);
        } else if (*++at == 'i') {
            print_immediate(out, inst);
        } else if (*at == 'j') {
            fprintf(out, "%d", (int)inst->imm / 16);
        } else if (*at == '2') {
            fputs(inst->shape.whole ? "2" : "", out);
        } else if (*at == 's') {
            fputs(inst->shape.lane == 1 ? "b" : inst->shape.lane == 2 ? "h" : "", out);
        } else {
            int fields[] = {
                ['d'] = inst->d, ['n'] = inst->n, ['m'] = inst->m, ['a'] = (int)inst->imm};
            print_register(out, inst, at[0], fields[(int)at[1]]);
            at++;
        }
    }
    fputc('\n', out);
}

/* ---- Instructions to try ---- */

static int64_t below(int64_t limit)
{
    static uint64_t seed;
    return (int64_t)(hash_mix(hash_mix(++seed, 1), 2) % (uint64_t)limit);
}

/* 0 if the row has no such field. Only some rows take ZR, and the rest are tried without it. */
static uint8_t any_register(A64Op op, char field)
{
    for (const char *at = templates[op]; (at = strchr(at, '%')); at++) {
        if (strchr("ij2s", at[1]) || at[2] != field)
            continue;
        if (at[1] == 'c')
            return (uint8_t)below(COUNT_OF(conditions));
        bool takes_zero = a64_rows[op].immediate_field == FIELD_SHIFTED;
        return (uint8_t)(is_general_view(at[1]) ? below(ZR + takes_zero) : V16 + below(32));
    }
    return 0;
}

/* `ones` bits set in each `period`, rotated to the left. */
static int64_t bitmask(int period, int ones, int rotation, int bytes)
{
    uint64_t bits = 0;
    for (int i = 0; i < 8 * bytes; i++)
        bits |= (uint64_t)((i + period - rotation) % period < ones) << i;
    return (int64_t)bits;
}

static int64_t any_address(A64Inst *inst)
{
    inst->n = (uint8_t)below(32);
    inst->m = below(3) ? ZR : (uint8_t)below(ZR);
    if (inst->m != ZR)
        return below(2);
    return below(2) ? below(512) - 256 : below(4096) * inst->shape.lane;
}

static int64_t any_immediate(A64Inst *inst)
{
    int lane = inst->shape.lane, width = 8 * lane;
    int64_t first = below(INT32_MAX), second = below(INT32_MAX);
    /* clang-format off */
    switch (a64_rows[inst->op].immediate_field) {
    case FIELD_SHIFTED: return first % 3 * 64 + second % width;
    case FIELD_IMM4:    return first % 16;
    case FIELD_IMM12:   return first % 4096 << second % 2 * 12;
    case FIELD_IMM16:
        return (int64_t)((uint64_t)first % 65536 << second % (lane == 8 ? 4 : 2) * 16);
    case FIELD_BITMASK: return bitmask(width, 1 + first % (width - 1), second % width, lane);
    case FIELD_V_RIGHT: return 1 + first % width;
    case FIELD_RA:      return any_register(inst->op, 'a');
    case FIELD_COND:    return first % COUNT_OF(conditions);
    case FIELD_INTEGER: return 4 << first % 2;
    case FIELD_LANE:    return first % (16 / lane);
    case FIELD_LANES:   return first % (16 / lane) + second % (16 / lane) * 16;
    case FIELD_REL19:   return 4 * (first % (1 << 19) - (1 << 18));
    case FIELD_REL26:   return 4 * (first % (1 << 26) - (1 << 25));
    case FIELD_PAGES:   return 4096 * (first % (1 << 16) - (1 << 15));
    case FIELD_ADDRESS: return any_address(inst);
    case FIELD_NONE:    return 0;
    default:            return first % width;
    }
    /* clang-format on */
}

static A64Inst any_instruction(A64Op op, int lane)
{
    A64ShapeField field = a64_rows[op].shape_field;
    bool has_q = field == SHAPE_Q || field == SHAPE_Q_SIZE || field == SHAPE_Q_SZ ||
                 field == SHAPE_Q_HALF || field == SHAPE_Q_IMMH || field == SHAPE_Q_LANE;
    A64Inst inst = {op, {(uint8_t)lane, !has_q || lane == 8 || below(2)}, .imm = 0};
    inst.d = any_register(op, 'd');
    inst.n = any_register(op, 'n');
    inst.m = any_register(op, 'm');
    inst.imm = any_immediate(&inst);
    return inst;
}

/* ---- The comparison ---- */

typedef struct {
    char folder[32];
    FILE *words, *texts;
    int count;
} Listing;

static FILE *create(const Listing *listing, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s.s", listing->folder, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    return file;
}

static Listing begin_listing(void)
{
    /* NOLINTNEXTLINE(cert-env33-c): the test drives binutils */
    if (system("command -v " BINUTILS "as >/dev/null"))
        skip();
    Listing listing = {.folder = "/tmp/sprat-encoder-XXXXXX"};
    assert_non_null(mkdtemp(listing.folder));
    listing.words = create(&listing, "words");
    listing.texts = create(&listing, "texts");
    return listing;
}

static void list(Listing *listing, A64Inst inst)
{
    fprintf(listing->words, ".inst 0x%08" PRIx32 "\n", a64_encode(&inst));
    print_instruction(listing->texts, &inst);
    listing->count++;
}

/* The linker settles ADRP, which the assembler leaves open. */
static void compare_listings(const Listing *listing)
{
    char script[768];
    fclose(listing->words);
    fclose(listing->texts);
    snprintf(script, sizeof script,
             "set -e; cd %s; trap 'rm -r %s' EXIT; for f in words texts; do " BINUTILS
             "as -march=armv8.2-a+dotprod $f.s -o $f.o; " BINUTILS
             "ld -e 0 -Ttext=0x40000000 $f.o; " BINUTILS
             "objdump -dz a.out | grep '^ *4' > $f; done; diff words texts | head -n 40; "
             "cmp -s words texts; test $(grep -vc undefined words) = %d",
             listing->folder, listing->folder, listing->count);
    assert_int_equal(system(script), 0); /* NOLINT(cert-env33-c) */
}

static void every_row_is_what_binutils_makes_of_its_text(void **state)
{
    (void)state;
    Listing listing = begin_listing();
    for (A64Op op = A64_NO_OP + 1; op < A64_OP_COUNT; op++)
        for (int lane = 1; lane <= 16; lane *= 2)
            for (int i = 0; i < TRIES && a64_rows[op].lane_sizes & lane; i++)
                list(&listing, any_instruction(op, lane));
    compare_listings(&listing);
}

static void every_bitmask_is_encoded(void **state)
{
    (void)state;
    Listing listing = begin_listing();
    for (int period = 2; period <= 64; period *= 2)
        for (int i = period; i < period * period; i++)
            list(&listing, (A64Inst){A64_AND_IMM,
                                     {.lane = 8},
                                     1,
                                     2,
                                     .imm = bitmask(period, i / period, i % period, 8)});
    assert_int_equal(listing.count, BITMASKS);
    compare_listings(&listing);
}

static void other_numbers_are_no_immediates(void **state)
{
    (void)state;
    int bitmasks = 0;
    for (uint64_t bits = 0; bits < 1 << 16; bits++)
        bitmasks += a64_is_bitmask((int64_t)(bits * 0x0001000100010001), 8);
    assert_int_equal(bitmasks, 2 * 1 + 4 * 3 + 8 * 7 + 16 * 15);
    assert_false(a64_is_imm12(4097) || a64_is_imm12(1 << 24) || a64_is_imm12(-1));
    assert_false(a64_is_offset(-257, 1) || a64_is_offset(258, 4) || a64_is_offset(4 * 4096, 4));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_is_what_binutils_makes_of_its_text),
        cmocka_unit_test(every_bitmask_is_encoded),
        cmocka_unit_test(other_numbers_are_no_immediates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
