/* The loop schedules of a device: many work-items, in groups that share a small memory. */
#ifndef SPRAT_LOWER_DEVICE_DEVICE_H
#define SPRAT_LOWER_DEVICE_DEVICE_H

#include "lower/loops/sweep.h"

/* Less work than this, in instructions, is done by one item: a launch would take longer, and a
 * loop around it can then stay in one kernel. */
enum { MIN_LAUNCHED_WORK = 2048 };

bool fold_in_groups(Lowering *l, const Step *step);
void update_atomically(Lowering *l, const Sequence *region, Place place, ElementType type,
                       Index index, KValue update);
void device_matmul(Lowering *l, const Step *step);
void device_sort(Lowering *l, const Step *step); /* and orders */

#endif
