// A healthy server with nothing to do: idle connections, and a pool of workers that wait for jobs.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

func work(jobs <-chan int, all *sync.WaitGroup) {
	for range jobs {
	}
	all.Done()
}

// It is always one ahead, and so waits to send.
func count(serials chan<- int) {
	for i := 0; ; i++ {
		serials <- i
	}
}

func main() {
	jobs, serials := make(chan int), make(chan int)
	var workers sync.WaitGroup
	for i := 0; i < 200; i++ {
		workers.Add(1)
		go work(jobs, &workers)
	}
	go workers.Wait()
	go count(serials)
	go func() {
		for range time.Tick(time.Hour) {
		}
	}()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		jobs <- <-serials
	}))
	for i := 0; i < 120; i++ {
		client := http.Client{Transport: &http.Transport{}}
		answer, err := client.Get("http://" + listener.Addr().String())
		if err != nil {
			panic(err)
		}
		answer.Body.Close()
	}
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
}
