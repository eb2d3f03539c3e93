// Writes Go's own CPU and heap profiles into cpu.pprof and heap.pprof.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept []byte

//go:noinline
func burn() {
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 200e6; syscall.Getrusage(0, &usage) {
		for i := range kept {
			kept[i]++
		}
	}
}

//go:noinline
func hoard() {
	kept = make([]byte, 1<<20)
}

func main() {
	runtime.MemProfileRate = 1
	hoard()
	heap, _ := os.Create("heap.pprof")
	runtime.GC()
	pprof.WriteHeapProfile(heap)

	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	burn()
	pprof.StopCPUProfile()
}
