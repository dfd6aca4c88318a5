/* The numbers that Fourier transforms need while compiling, and the factors of their lengths. */
#include "tensor/fourier.h"

#include <math.h>

#include "base/numbers.h"

/* ---- Roots of unity ---- */

/* The Taylor series of the sine from its term in x^power on, if that is odd, or else of the cosine.
 * It is divided by that power of x, and starts with a positive term. */
static double series_from(int power, double square)
{
    enum { LAST_POWER = 19 };
    double sum = 1, factorial = 1;
    for (int p = LAST_POWER - (LAST_POWER - power) % 2; p > power; p -= 2)
        sum = 1 - square * sum * (1.0 / (p * (p - 1)));
    for (int p = 2; p <= power; p++)
        factorial *= p;
    return sum / factorial;
}

/* The cosine and sine of k / n quarter turns, which is at most half of one. The angle is kept as
 * the sum of two numbers. The C library's functions would differ from host to host. */
static Phasor small_turn(double k, double n)
{
    static const double quarter = 1.5707963267948966, quarter_rest = 6.123233995736766e-17;
    double share = k / n, share_rest = fma(-share, n, k) / n;
    double x = share * quarter;
    double rest = fma(share, quarter, -x) + (share * quarter_rest + share_rest * quarter);
    double square = x * x, near_one = 1 - square / 2;
    double lost = (1 - near_one - square / 2) - fma(x, x, -square) / 2;
    return (Phasor){near_one + (square * square * series_from(4, square) - x * rest + lost),
                    x + (rest * near_one - x * square * series_from(3, square))};
}

Phasor root_of_unity(int64_t k, int64_t n)
{
    int64_t quarters = (k % n * 4 + n / 2) / n, rest = k % n * 4 - quarters * n;
    Phasor root = small_turn((double)-rest, (double)n);
    for (; quarters > 0; quarters--)
        root = (Phasor){root.im, 0 - root.re};
    return root;
}

void set_real(void *array, int size, int64_t index, double number)
{
    if (size == sizeof(float))
        ((float *)array)[index] = (float)number;
    else
        ((double *)array)[index] = number;
}

void *rounded_phasors(Arena *arena, int size, const Phasor *phasors, int64_t count, double scale)
{
    void *numbers = arena_alloc(arena, (size_t)count, 2 * (size_t)size);
    for (int64_t k = 0; k < count; k++) {
        set_real(numbers, size, 2 * k, scale * phasors[k].re);
        set_real(numbers, size, 2 * k + 1, scale * phasors[k].im);
    }
    return numbers;
}

/* ---- Spectra of constants ---- */

static Phasor product_of(Phasor a, Phasor b)
{
    return (Phasor){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* Transforms the `n` numbers x[j * step]. `roots` has those of n * step. */
static void transform(const Phasor *x, const Phasor *roots, int64_t n, int64_t step, Phasor *to)
{
    int radix = 2;
    while (n % radix)
        radix++;
    int64_t part = n / radix;
    for (int j = 0; j < radix; j++) {
        if (part == 1)
            to[j] = x[j * step];
        else
            transform(x + j * step, roots, part, step * radix, to + j * part);
    }
    for (int64_t k = 0; k < part; k++) {
        Phasor turned[MAX_UNROLLED_RADIX];
        turned[0] = to[k];
        for (int j = 1; j < radix; j++)
            turned[j] = product_of(to[j * part + k], roots[j * k * step]);
        for (int q = 0; q < radix; q++) {
            Phasor sum = turned[0];
            for (int j = 1, turn = q; j < radix; j++, turn += turn + q < radix ? q : q - radix) {
                Phasor term = product_of(turned[j], roots[turn * part * step]);
                sum = (Phasor){sum.re + term.re, sum.im + term.im};
            }
            to[q * part + k] = sum;
        }
    }
}

Phasor *spectrum_of(Arena *arena, const Phasor *line, int64_t n)
{
    Phasor *roots = NEW_ARRAY(arena, Phasor, n), *spectrum = NEW_ARRAY(arena, Phasor, n);
    for (int64_t k = 0; k < n; k++)
        roots[k] = 2 * k <= n ? root_of_unity(k, n) : (Phasor){roots[n - k].re, -roots[n - k].im};
    transform(line, roots, n, 1, spectrum);
    return spectrum;
}

/* ---- Lengths ---- */

int64_t largest_factor(int64_t n)
{
    for (int factor = 2; factor <= MAX_FOURIER_FACTOR && factor < n; factor++)
        while (n % factor == 0 && n > factor)
            n /= factor;
    return n;
}

int64_t convenient_length(int64_t least)
{
    static const int odd_parts[] = {1, 3, 5, 7, 9, 15, 25};
    int64_t best = INT64_MAX;
    for (int i = 0; i < COUNT_OF(odd_parts); i++) {
        int64_t length = odd_parts[i];
        while (length < least)
            length *= 2;
        best = MIN(best, length);
    }
    return best;
}

double fourier_work(const Op *op)
{
    int bits = 1;
    while ((int64_t)1 << bits < op_number(op, FOURIER_LENGTH))
        bits++;
    return (op_number(op, FOURIER_KIND) == FFT_REAL ? 2.5 : 5) * bits;
}
