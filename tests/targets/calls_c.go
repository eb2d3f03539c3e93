// One goroutine is blocked in C, and one in Go under a call from C. With an argument, two more take
// turns on a thread, each busy in a C function of its own.
// A line on its input makes it write runtime.Stack's account of them to stacks.txt.
package main

/*
#include <unistd.h>

void calledBack(void);

static volatile int has_arrived;

static int arrived(void) { return has_arrived; }

__attribute__((noinline)) static void wait_in_c(void)
{
	for (has_arrived = 1;;)
		pause();
}

__attribute__((noinline)) static void work_in_c(void)
{
	for (volatile int i = 0; i < 100000; i++)
		continue;
}

__attribute__((noinline)) static void other_in_c(void)
{
	for (volatile int i = 0; i < 90000; i++)
		continue;
}

static void call_back(void) { calledBack(); }
*/
import "C"

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strings"
)

//go:noinline
func block() { C.wait_in_c() }

//go:noinline
func callBack() { C.call_back() }

//export calledBack
func calledBack() { select {} }

//go:noinline
func step() { C.work_in_c() }

//go:noinline
func compute() {
	for {
		step()
		runtime.Gosched()
	}
}

//go:noinline
func computeOther() {
	for {
		C.other_in_c()
		runtime.Gosched()
	}
}

func allStacks() string {
	text := make([]byte, 1<<20)
	return string(text[:runtime.Stack(text, true)])
}

func main() {
	go block()
	go callBack()
	for C.arrived() == 0 || !strings.Contains(allStacks(), "select (no cases)") {
		runtime.Gosched()
	}
	if len(os.Args) > 1 {
		runtime.GOMAXPROCS(1)
		go compute()
		go computeOther()
	}
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		os.WriteFile("stacks.txt", []byte(allStacks()), 0o600)
		fmt.Println("written")
	}
}
