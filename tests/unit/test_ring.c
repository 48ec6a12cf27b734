#include "dnstide/base/ring.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define ITEMS 200000

static uint32_t items[ITEMS];

static void *produce(void *ring)
{
    for (uint32_t i = 0; i < ITEMS; i++) {
        items[i] = i + 1;
        while (!ring_push(ring, &items[i])) {
            sched_yield();
        }
    }
    return NULL;
}

static void items_cross_threads_whole_and_in_order(void **state)
{
    (void)state;
    ring_t *ring = ring_new(1000);
    pthread_t producer;
    assert_int_equal(pthread_create(&producer, NULL, produce, ring), 0);
    for (uint32_t expected = 1; expected <= ITEMS;) {
        const uint32_t *item = ring_pop(ring);
        if (item) {
            assert_int_equal(*item, expected++);
        } else {
            sched_yield();
        }
    }
    pthread_join(producer, NULL);
    assert_null(ring_pop(ring));
    ring_free(ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_cross_threads_whole_and_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
