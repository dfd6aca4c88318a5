/* The building blocks of the math library: polynomials and shared rare paths. */
#include "lower/scalar/math/real.h"

#include <string.h>

#include "base/numbers.h"

bool is_known_number(const Real *m, KValue x, double *value)
{
    int64_t bits = 0;
    if (!k_is_constant(m->k, x, &bits))
        return false;
    if (m->wide) {
        memcpy(value, &bits, sizeof *value);
    } else {
        int32_t low = (int32_t)bits;
        float single = 0;
        memcpy(&single, &low, sizeof single);
        *value = single;
    }
    return true;
}

/* Estrin's scheme halves the chain of dependent steps each round, for one more multiplication.
 * With three terms left, Horner's is as short. */
KValue polynomial(const Real *m, const Series series[2], KValue x)
{
    KValue terms[COUNT_OF(series->terms)] = {0};
    int count = series[m->wide].count;
    for (int i = 0; i < count; i++)
        terms[i] = number(m, series[m->wide].terms[i]);

    for (; count > 3; count = (count + 1) / 2) {
        for (int i = 0; i < count; i += 2)
            terms[i / 2] = i + 1 < count ? mul_add(m, terms[i + 1], x, terms[i]) : terms[i];
        x = times(m, x, x);
    }
    KValue sum = terms[count - 1];
    for (int i = count - 2; i >= 0; i--)
        sum = mul_add(m, sum, x, terms[i]);
    return sum;
}

/* The function takes the address and the length of an array of f64, which it replaces by the
 * results. The second arguments, if any, follow that array. */
static int rare_function(KBuilder *k, const RarePath *path)
{
    int function = k_find_function(k, path->name);
    if (function >= 0)
        return function;

    Real wide = real_format(k, K_F64);
    KValue parameters[2];
    function = k_begin_function(k, path->name, 2, parameters);
    KAccess first = k_at(parameters[0], 0);
    first.scale = sizeof(double);
    first.index = k_begin_for(k, k_int(k, 0), parameters[1], 1, 0, NULL);
    KValue arguments[2] = {k_load(k, K_F64, first)};
    if (path->argument_count == 2) {
        KAccess second = first;
        second.index = k_binary(k, K_ADD, first.index, parameters[1]);
        arguments[1] = k_load(k, K_F64, second);
    }
    k_store(k, first, path->build(&wide, arguments));
    k_end_for(k, NULL);
    k_end_function(k);
    return function;
}

KValue take_rare_path(const Real *m, const RarePath *path, KValue mask, KValue usual,
                      const KValue *arguments)
{
    KBuilder *k = m->k;
    int function = rare_function(k, path);
    int lanes = k_type(k, usual).lanes;
    int row_bytes = lanes * (int)sizeof(double);
    k_begin_if(k, k_any(k, mask), true);
    KAccess row = {.base = k_transient(k, path->argument_count * row_bytes),
                   .stride = sizeof(double),
                   .lanes = lanes,
                   .active = lanes};
    for (int i = path->argument_count - 1; i >= 0; i--) {
        row.offset = (int64_t)i * row_bytes;
        k_store(k, row, k_convert(k, K_FLOAT_RESIZE, K_F64, arguments[i]));
    }
    k_call(k, function, 2, (KValue[]){row.base, k_int(k, lanes)});
    KValue result = k_convert(k, K_FLOAT_RESIZE, m->kind, k_load(k, K_F64, row));
    result = choose(m, mask, result, usual);
    k_else(k, 1, &result);
    k_end_if(k, &usual);
    return usual;
}
