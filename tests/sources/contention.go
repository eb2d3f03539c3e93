// Writes Go's own mutex, heap and goroutine profiles, as NAME.pprof and as NAME.txt.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept []byte

//go:noinline
func hoard() {
	kept = make([]byte, 3<<20)
}

//go:noinline
func hold(lock *sync.Mutex, done *sync.WaitGroup) {
	lock.Lock()
	time.Sleep(20 * time.Millisecond)
	lock.Unlock()
	done.Done()
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetMutexProfileFraction(1)
	hoard()
	var lock sync.Mutex
	var done sync.WaitGroup
	done.Add(4)
	for i := 0; i < 4; i++ {
		go hold(&lock, &done)
	}
	done.Wait()
	runtime.GC()
	for _, name := range []string{"mutex", "heap", "goroutine"} {
		for debug, ending := range []string{".pprof", ".txt"} {
			file, _ := os.Create(name + ending)
			pprof.Lookup(name).WriteTo(file, debug)
		}
	}
}
