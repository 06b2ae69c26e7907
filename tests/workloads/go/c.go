// The routes through C, for a build with cgo.
package main

/*
void back(void);

static __attribute__((noinline)) void c_spin(void)
{
    for (volatile long i = 0; i < 1000000; i++)
        continue;
}

static __attribute__((noinline)) void c_outer(int calls_back)
{
    calls_back ? back() : c_spin();
    __asm__ volatile("");
}
*/
import "C"

//go:noinline
func inC() {
	C.c_outer(0)
}

//go:noinline
func throughC() {
	C.c_outer(1)
}

//export back
func back() {
	spin(1000000)
}

func init() {
	routes["c"] = inC
	routes["callback"] = throughC
}
