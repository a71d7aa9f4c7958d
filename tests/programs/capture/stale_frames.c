/* Parks threads in functions whose frames still hold the records of deeper calls that have returned. */
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
typedef void Step(int);
static volatile int sink;

FRAME void litter(int depth) { if (depth) litter(depth - 1); sink = 1; }
static Step *volatile again;
FRAME void litter_indirectly(int depth) { if (depth) again(depth - 1); sink = 1; }

/* With an argument of zero these return at once. */
FRAME void fixed(int waits) { volatile char room[2048]; room[0] = 0; if (waits) pause(); sink = room[0]; }
FRAME void growing(int waits) { volatile char *room = alloca(2048 + sink); room[0] = 0; if (waits) pause(); sink = 1; }
FRAME void jumps_to_growing(int waits) { growing(waits); }
FRAME void calls_fixed_deep_down(int depth) { if (depth) calls_fixed_deep_down(depth - 1); else fixed(0); sink = 1; }
static Step *volatile to_fixed = fixed, *volatile to_growing = growing;

#define THREAD(name, before, park) FRAME void *name(void *unused) { before(20); park(1); sink = 1; return NULL; }
THREAD(first, litter, fixed)
THREAD(second, litter, growing)
THREAD(third, litter, to_growing)
THREAD(fourth, litter_indirectly, to_fixed)
THREAD(fifth, litter_indirectly, growing)
THREAD(sixth, litter_indirectly, jumps_to_growing)
THREAD(seventh, calls_fixed_deep_down, fixed)

int main(void) {
    void *(*starts[])(void *) = {first, second, third, fourth, fifth, sixth, seventh};
    pthread_t thread;
    again = litter_indirectly;
    for (unsigned i = 0; i < sizeof starts / sizeof *starts; i++) pthread_create(&thread, NULL, starts[i], NULL);
    puts("ready");
    fflush(stdout);
    pause();
}
