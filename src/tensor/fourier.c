/* Roots of unity, and the factors and the cost of a Fourier transform. */
#include "tensor/fourier.h"

#include <math.h>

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

int64_t without_factors(int64_t n, int most)
{
    for (int factor = 2; factor <= most && n > 1; factor++)
        while (n % factor == 0)
            n /= factor;
    return n;
}

double fourier_work(const Op *op)
{
    int bits = 1;
    while ((int64_t)1 << bits < op_number(op, FOURIER_LENGTH))
        bits++;
    return (op_number(op, FOURIER_KIND) == FFT_REAL ? 2.5 : 5) * bits;
}
