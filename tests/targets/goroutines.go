// Keeps Go busy in the way that its argument names, or in all of them but "allocate".
package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"
)

//go:noinline
func leaf(n int) int {
	for i := 0; i < 100000; i++ {
		n = n*31 + i
	}
	return n
}

//go:noinline
func middle(n int) int { return leaf(n) + 1 }

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return middle(1)
	}
	return descend(depth-1) + 1
}

func compute() { middle(0) }

func clock() { time.Now() }

var kept []*int

// Each is large enough to come from the heap itself, on the system stack.
func allocate() { kept = make([]*int, 5000) }

func signal() { syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGWINCH) }

func block() {
	var pipe [2]int
	syscall.Pipe(pipe[:])
	syscall.Read(pipe[0], make([]byte, 1))
}

// Allocates, grows a new goroutine's stack, and switches goroutines.
func churn() {
	done := make(chan int)
	go func() { done <- descend(300) }()
	text, _ := json.Marshal(map[string][]int{"numbers": make([]int, 2000)})
	var parsed interface{}
	json.Unmarshal(text, &parsed)
	sha256.Sum256(text)
	<-done
}

//go:noinline
func repeat(work func()) {
	for {
		work()
	}
}

func main() {
	runtime.GOMAXPROCS(2)
	for name, work := range map[string]func(){
		"compute": compute, "clock": clock, "block": block, "churn": churn, "signal": signal,
		"allocate": allocate,
	} {
		if len(os.Args) < 2 && name != "allocate" || len(os.Args) > 1 && os.Args[1] == name {
			go repeat(work)
		}
	}
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
}
