/* Static probes, one of which fires only while its semaphore is up. Waits for a line if asked. */
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short shop_order__start_semaphore,
    shop_order__done_semaphore;
int stock[4] = {0, 0, -77, 0};

int main(int argc, char **argv)
{
    static const char *const items[] = {"tea", "crème brûlée", "\x01\x02secret"};
    if (argc > 1 && argv[1])
        getchar();
    for (int i = 0; i < 3; i++) {
        const char *volatile item = items[i];
        if (shop_order__start_semaphore)
            STAP_PROBE5(shop, order__start, item, -i, (short)-5, stock[i], stock[2]);
        STAP_PROBE1(shop, order__done, i);
    }
    STAP_PROBE1(shop, order__done, 99);
    printf("semaphore %d\n", shop_order__start_semaphore);
}
