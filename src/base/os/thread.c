/* Starts and identifies threads. */
#include "base/os/thread.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os/machine.h"

bool start_quiet_thread(const char *name, void *(*body)(void *), void *argument)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (int i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);

    pthread_t thread = 0;
    bool started = pthread_create(&thread, NULL, body, argument) == 0;
    if (started) {
        CpuMask mask = os_cpu_mask(); /* or it would keep that of a pinned caller */
        pthread_setaffinity_np(thread, sizeof mask, mask.sets);
        os_name_thread(thread, name);
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

int os_thread_id(void)
{
    return (int)syscall(SYS_gettid);
}
