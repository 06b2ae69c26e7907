// Each route spends its time in a known place, reached through a known chain of calls.
// Usage: PROGRAM ROUTE. A comment at the end of a line names that line for the tests.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

var sink uint64

func mix(value uint64) uint64 {
	return value*value*value ^ value>>7*value ^ value>>3*value // mix
}

//go:noinline
func spin(count uint64) {
	value := sink
	for i := uint64(0); i < count; i++ {
		value = mix(value + i) // spin
	}
	sink = value
}

//go:noinline
func heavy() {
	spin(1500000) // heavy
}

//go:noinline
func light() {
	spin(500000) // light
}

//go:noinline
func shares() {
	heavy()
	light()
}

//go:noinline
func onSystemStack() {
	var callers [8]uintptr
	for i := 0; i < 1000; i++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func inVdso() {
	for i := 0; i < 10000; i++ {
		time.Now()
	}
}

// The Go runtime handles the signal on a stack of its own.
//
//go:noinline
func signalled() {
	for i := 0; i < 100; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1)
	}
}

// Each frame is a kilobyte, so the stack is longer than any copy.
//
//go:noinline
func deep(depth int) byte {
	var room [1024]byte
	room[depth] = byte(sink)
	if depth == 0 {
		spin(1000000)
		return room[sink%1024]
	}
	return deep(depth-1) + room[sink%1024]
}

type node struct{ left, right *node }

var kept *node

//go:noinline
func grow(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{grow(depth - 1), grow(depth - 1)}
}

// Called through a pointer, so that no call names it. Its stores run the write barrier.
var relink = func(nodes []*node) {
	for i := range nodes {
		nodes[i].left, nodes[i].right = nodes[i/2], nodes[i/3]
	}
}

//go:noinline
func barriers() {
	nodes := make([]*node, 20000)
	for i := range nodes {
		nodes[i] = new(node)
	}
	go runtime.GC()
	for i := 0; i < 100; i++ {
		relink(nodes)
	}
}

var routes = map[string]func(){
	"shares":  shares,
	"system":  onSystemStack,
	"vdso":    inVdso,
	"signal":  signalled,
	"deep":    func() { deep(80) },
	"barrier": barriers,
	"garbage": func() { kept = grow(16) },
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	runtime.LockOSThread()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	for route := routes[os.Args[1]]; cpuTime() < 300*time.Millisecond; {
		route()
	}
}
