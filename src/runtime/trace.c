/* The process's one listener. */
#include "runtime/trace.h"

_Atomic(TraceListener) trace_listener;

void trace_report(TraceEvent event)
{
    event.end = event.end ? event.end : now_in_nanoseconds();
    TraceListener listener = trace_listener;
    if (listener)
        listener(&event);
}
