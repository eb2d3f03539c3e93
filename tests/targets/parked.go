// Parks goroutines in the way that its argument names, and says "ready" when all are in place.
// A line on its input then makes it write runtime.Stack's account of them to stacks.txt.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func publish(events chan<- int) {
	events <- 1 // publishes
}

func work(jobs <-chan int) {
	for range jobs {
	}
}

type account struct{ lock sync.Mutex }

// Small enough to be inlined.
func (a *account) take() { a.lock.Lock() } // takes

//go:noinline
func transfer(from, to *account, both *sync.WaitGroup) {
	from.take()
	both.Done()
	both.Wait()
	to.take()
}

//go:noinline
func descend(depth int, bottom func()) {
	if depth > 0 {
		descend(depth-1, bottom)
	} else {
		bottom()
	}
}

//go:noinline
func first[T any](items chan T) T { return <-items }

type waiter struct{ done chan int }

func (w waiter) wait() { <-w.done }

func forever() { select {} }

func repeat(count int, start func()) {
	for i := 0; i < count; i++ {
		start()
	}
}

func deadlock() {
	var a, b account
	var both sync.WaitGroup
	both.Add(2)
	go transfer(&a, &b, &both)
	go transfer(&b, &a, &both)
}

var keep *os.File

func ordinary() {
	jobs := make(chan int)
	repeat(200, func() { go work(jobs) })
	input, output, _ := os.Pipe()
	keep = output
	go func() { input.Read(make([]byte, 1)) }()
	go publish(make(chan int)) // as a generator is, when it is ahead
	go time.Sleep(time.Hour)
	go forever()
}

var nowhere *int

func everything() {
	ordinary()
	deadlock()
	var shared sync.RWMutex
	var written sync.RWMutex
	shared.RLock()
	written.Lock()
	go shared.Lock()
	go func() { written.RLock() }()
	var group sync.WaitGroup
	group.Add(1)
	go func() { group.Wait() }()
	condition := sync.NewCond(new(sync.Mutex))
	go func() { condition.L.Lock(); condition.Wait() }()
	go publish(nil)
	go first(make(chan string))
	go interface{ wait() }(&waiter{make(chan int)}).wait()
	go descend(40, forever)
	go func() {
		select {
		case <-make(chan int):
		case make(chan int) <- 1:
		}
	}()
	go func() {
		defer forever()
		*nowhere = 1
	}()
	go func() {
		var pipe [2]int
		syscall.Pipe(pipe[:])
		syscall.Read(pipe[0], make([]byte, 1))
	}()
}

// Every stack of these goroutines is down, down, ... or up, up, ..., and never a mixture.
//
//go:noinline
func down(depth int) int {
	var padding [40]int
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	padding[depth%40] = down(depth - 1)
	return padding[depth%7]
}

//go:noinline
func up(depth int) int {
	var padding [40]int
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	padding[depth%40] = up(depth - 1)
	return padding[depth%7]
}

// Stacks grow, shrink and are handed on.
func churn() {
	for i := 0; i < 20; i++ {
		down(i * i)
		up(400 - i*i)
	}
	go churn()
}

var turns int64

//go:noinline
func spin() {
	for {
		atomic.AddInt64(&turns, 1)
	}
}

func contend(lock *sync.Mutex) {
	for {
		lock.Lock()
		time.Sleep(time.Millisecond)
		lock.Unlock()
	}
}

func audit(a *account, length time.Duration) {
	for {
		a.take()
		time.Sleep(length)
		a.lock.Unlock()
	}
}

func allStacks(size int) string {
	text := make([]byte, size)
	return string(text[:runtime.Stack(text, true)])
}

func awaitParked() {
	for {
		text := allStacks(1 << 20)
		if strings.Count(text, "[runn") == 1 {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func main() {
	runtime.GOMAXPROCS(2)
	switch os.Args[1] {
	case "publish":
		count, _ := strconv.Atoi(os.Args[2])
		events := make(chan int)
		var started sync.WaitGroup
		started.Add(count)
		repeat(count, func() { go func() { started.Done(); publish(events) }() }) // starts
		started.Wait()
		if count < 1000 {
			awaitParked()
		}
	case "deadlock":
		deadlock()
		awaitParked()
	case "everything":
		everything()
		awaitParked()
	case "churn":
		repeat(8, func() { go churn() })
		go func() {
			for {
				runtime.GC()
			}
		}()
	case "spin":
		go spin()
		for atomic.LoadInt64(&turns) == 0 {
			runtime.Gosched()
		}
	case "shared-line":
		deadlock()
		awaitParked()
		var busy account
		repeat(100, func() { go audit(&busy, 5*time.Millisecond) })
		go contend(&busy.lock)
		time.Sleep(10 * time.Millisecond)
	case "back-pressure":
		events, unread := make(chan int), make(chan int)
		repeat(12, func() { go publish(unread) })
		repeat(2000, func() { go publish(events) })
		go func() {
			for range events {
				time.Sleep(10 * time.Millisecond)
			}
		}()
		time.Sleep(50 * time.Millisecond)
	case "contend":
		var lock sync.Mutex
		repeat(30, func() { go contend(&lock) })
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		os.WriteFile("stacks.txt", []byte(allStacks(1<<20)), 0o600)
		fmt.Println("written")
	}
}
