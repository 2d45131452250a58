//go:build unix

// Command load is the programs of make bench-storm that are not real tools.
//
//	load check MIB PASSES    takes that much memory, reads it that often and exits
//	load runaway             takes memory without end
//	load probe FILE          acts as an editor until stdin ends, and prints the 99th percentile of its delay
package main

import (
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	page = 4096

	keystroke   = 25 * time.Millisecond
	probeMemory = 32 << 20
)

func main() {
	log.SetFlags(0)
	var err error
	switch args := append(os.Args[1:], "", "", ""); args[0] {
	case "check":
		err = check(args[1], args[2])
	case "runaway":
		for err == nil {
			_, err = allocate(8 << 20)
		}
	case "probe":
		err = probe(args[1])
	default:
		log.Fatal("usage: load check MIB PASSES | load runaway | load probe FILE")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func allocate(size int) ([]byte, error) {
	memory, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	for i := 0; i < len(memory); i += page {
		memory[i] = 1
	}
	return memory, err
}

// visit reads a little of every page.
func visit(memory []byte) (sum uint32) {
	for i := 0; i+64 <= len(memory); i += page {
		sum = crc32.Update(sum, crc32.IEEETable, memory[i:i+64])
	}
	return sum
}

func check(size, count string) error {
	passes, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	mebibytes, err := strconv.Atoi(size)
	if err != nil {
		return err
	}
	memory, err := allocate(mebibytes << 20)
	if err != nil {
		return err
	}
	var sum uint32
	for range passes {
		sum += visit(memory)
	}
	_, err = fmt.Println("ok", sum)
	return err
}

func quarter(memory []byte, n int) []byte {
	size := len(memory) / 4
	return memory[n%4*size:][:size]
}

// probe visits a quarter of its working set at each keystroke. Part of that
// is a mapped file, which the kernel evicts when memory is short, as it does an editor's code.
func probe(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	code, err := syscall.Mmap(int(file.Fd()), 0, int(size), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return err
	}
	data, err := allocate(probeMemory)
	if err != nil {
		return err
	}
	visit(code)
	done := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error ends it too
		close(done)
	}()
	fmt.Println("ready")

	// Keys are struck on schedule, so one stall delays all that fall within it.
	var delays []time.Duration
	for due := time.Now(); ; due = due.Add(keystroke) {
		time.Sleep(time.Until(due))
		visit(quarter(code, len(delays)))
		visit(quarter(data, len(delays)))
		delays = append(delays, time.Since(due))
		select {
		case <-done:
			slices.Sort(delays)
			_, err := fmt.Println(int64(delays[len(delays)*99/100]))
			return err
		default:
		}
	}
}
