/* Balances a pole with the controller that cartpole.py exports, and moves the cart by a metre. */
#include <math.h>
#include <stdio.h>

#include "controller.h"
#include "plant.h"

enum { TICKS_A_SECOND = 50, SECONDS = 6 };

/* The two never run at once, so they can share their scratch. */
static union {
    char controller[CONTROLLER_SCRATCH_BYTES], plant[PLANT_SCRATCH_BYTES];
} scratch;

int main(void)
{
    float state[4] = {0, 0.3f, 0, 0};
    const float goal = 1;
    for (int tick = 1; tick <= SECONDS * TICKS_A_SECOND; tick++) {
        float force = 0;
        controller_run(state, &goal, &force, &scratch);
        plant_run(state, &force, state, &scratch);
        if (tick % TICKS_A_SECOND == 0)
            printf("%d s: position %6.3f m, angle %6.3f rad\n", tick / TICKS_A_SECOND, state[0],
                   state[1]);
    }
    return fabsf(state[0] - goal) < 0.01f && fabsf(state[1]) < 0.01f ? 0 : 1;
}
