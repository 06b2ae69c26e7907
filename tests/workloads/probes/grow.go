// Eight goroutines recurse 100 deep, so their stacks move, and sleep, so they change threads.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func grow(depth int, id int) int {
	var padding [64]int
	padding[depth%64] = id
	if depth == 1 {
		time.Sleep(time.Millisecond)
		return id
	}
	return grow(depth-1, id) + padding[(depth+1)%64]
}

func main() {
	var group sync.WaitGroup
	for id := 0; id < 8; id++ {
		group.Add(1)
		go func(id int) {
			defer group.Done()
			grow(100, id)
		}(id)
	}
	group.Wait()
	fmt.Println("done")
}
