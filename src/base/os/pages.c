/* Maps pages for data and for code. */
#include "base/os/pages.h"

#include <sys/mman.h>

#include "base/file.h"

static void *map(size_t size, int flags)
{
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void *pages_map(size_t size)
{
    return map(size, 0);
}

void pages_unmap(void *pages, size_t size)
{
    munmap(pages, size);
}

void pages_prefer_huge(void *start, size_t size)
{
    madvise(start, size, MADV_HUGEPAGE);
}

Error *pages_map_code(Bytes code, void **out)
{
    void *pages = map(code.size, MAP_POPULATE);
    if (!pages)
        return error_from_errno("cannot map the code");
    *out = memcpy(pages, code.at, code.size);
    __builtin___clear_cache(pages, (char *)pages + code.size);
    if (mprotect(pages, code.size, PROT_READ | PROT_EXEC))
        return error_from_errno("cannot make the code executable");
    return NULL;
}
