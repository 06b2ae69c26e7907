// Computes, ten calls deep, and writes to elapsed.txt how long that took.
package main

import (
	"fmt"
	"os"
	"time"
)

func compute(x int64, depth int) int64 {
	if depth > 0 {
		return compute(x, depth-1) + 1
	}
	for i := int64(0); i < 10000; i++ {
		x = (x^x>>7)*31 + i
	}
	return x
}

func main() {
	start, x := time.Now(), int64(1)
	for i := 0; i < 80000; i++ {
		x = compute(x, 10)
	}
	seconds := time.Since(start).Seconds()
	if err := os.WriteFile("elapsed.txt", []byte(fmt.Sprint(seconds)), 0o644); err != nil {
		panic(err)
	}
	fmt.Println(x)
}
