package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tollrun/tollrun/internal/protocol"
)

// Size is a byte count, or a share of some whole. The zero Size is not set.
type Size struct {
	Bytes   int64
	Percent float64
}

// ParseSize reads 512MiB, 2G, 1.5 GB, 75% or a plain byte count.
// A bare K, M, G or T is binary, as in systemd and cgroups.
func ParseSize(text string) (Size, error) {
	trimmed := strings.TrimSpace(text)
	digits := strings.TrimRightFunc(trimmed, func(r rune) bool { return r == '%' || unicode.IsLetter(r) })
	unit := strings.ToLower(trimmed[len(digits):])
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err == nil && unit == "%" && number > 0 && number <= 100 {
		return Size{Percent: number}, nil
	}
	if bytes := number * unitBytes(unit); err == nil && bytes >= 1 && bytes < math.MaxInt64 {
		return Size{Bytes: int64(bytes)}, nil
	}
	return Size{}, fmt.Errorf("%q is not a size; write one like 512MiB, 2GiB or 75%%", text)
}

// ParseMemory reads a size, and refuses one in which no command could start.
func ParseMemory(text string) (Size, error) {
	size, err := ParseSize(text)
	if err == nil && size.Percent == 0 && size.Bytes < 1<<20 {
		return Size{}, tooSmall(text, "1MiB")
	}
	return size, err
}

func tooSmall(text, least string) error {
	return fmt.Errorf("%q is less than %s; add a unit, as in 512MiB or 75%%", text, least)
}

// unitBytes returns 0 for an unknown unit.
func unitBytes(unit string) float64 {
	if unit == "" || unit == "b" {
		return 1
	}
	power := float64(strings.IndexByte("kmgt", unit[0]) + 1)
	switch suffix := unit[1:]; {
	case power == 0:
		return 0
	case suffix == "b":
		return math.Pow(1000, power)
	case suffix == "" || suffix == "i" || suffix == "ib":
		return math.Pow(1024, power)
	}
	return 0
}

// IsSet reports whether s has a value.
func (s Size) IsSet() bool { return s != Size{} }

// Of returns s in bytes, taking a share from whole.
func (s Size) Of(whole int64) int64 {
	if s.Percent > 0 {
		return int64(float64(whole) * s.Percent / 100)
	}
	return s.Bytes
}

// String spells s so that ParseSize reads it back. It is empty when s is not set.
func (s Size) String() string {
	switch {
	case s.Percent > 0:
		return strconv.FormatFloat(s.Percent, 'f', -1, 64) + "%"
	case s.Bytes > 0:
		return strconv.FormatInt(s.Bytes, 10)
	}
	return ""
}

// Duration is a positive span of time, or in a deadline protocol.NoDeadline. The zero Duration is not set.
type Duration time.Duration

// durationUnits has each unit's spellings, without a plural s.
var durationUnits = []struct {
	names  string
	length time.Duration
}{
	{"ns", time.Nanosecond}, {"us µs μs", time.Microsecond}, {"ms msec millisecond", time.Millisecond},
	{"s sec second", time.Second}, {"m min minute", time.Minute}, {"h hr hour", time.Hour},
	{"d day", 24 * time.Hour}, {"w wk week", 7 * 24 * time.Hour},
}

// ParseDuration reads 90s, 30min, 1.5 hours, 1d12h or 2 weeks. It accepts zero.
func ParseDuration(text string) (time.Duration, error) {
	invalid := fmt.Errorf("%q is not a duration; write one like 90s, 30m, 1h or 7d", text)
	rest := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "+")
	if rest == "0" {
		return 0, nil
	}
	var total time.Duration
	for {
		afterNumber := strings.TrimLeft(rest, "0123456789.")
		number, err := strconv.ParseFloat(rest[:len(rest)-len(afterNumber)], 64)
		afterNumber = strings.TrimSpace(afterNumber)
		rest = strings.TrimLeftFunc(afterNumber, unicode.IsLetter)
		unit := durationUnit(afterNumber[:len(afterNumber)-len(rest)])
		part := math.Round(number * float64(unit))
		if err != nil || unit == 0 || part >= float64(math.MaxInt64-total) {
			return 0, invalid
		}
		total += time.Duration(part)
		rest = strings.TrimSpace(strings.TrimPrefix(rest, ","))
		if rest == "" {
			return total, nil
		}
	}
}

// ParseDeadline reads a duration that is longer than zero, or none, which gives protocol.NoDeadline.
func ParseDeadline(text string) (time.Duration, error) {
	if strings.EqualFold(strings.TrimSpace(text), "none") {
		return protocol.NoDeadline, nil
	}
	deadline, err := ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%w, or none", err)
	}
	if deadline < time.Millisecond {
		return 0, errors.New("it must be longer than zero; for no deadline, write none")
	}
	return deadline, nil
}

// durationUnit returns 0 for an unknown unit.
func durationUnit(name string) time.Duration {
	for _, unit := range durationUnits {
		if names := strings.Fields(unit.names); slices.Contains(names, name) || len(name) > 2 && slices.Contains(names, strings.TrimSuffix(name, "s")) {
			return unit.length
		}
	}
	return 0
}

// Or returns d, or fallback when d is not set.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}

// Count is a number of at least one. The zero Count is not set.
type Count int

const maxResourceName = 64

// CheckResource says why name cannot be a resource's.
func CheckResource(name string) error {
	foreign := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:/", r)
	}
	if name == "" || len(name) > maxResourceName || name[0] == '-' || strings.ContainsFunc(name, foreign) {
		return fmt.Errorf("%q is not a resource name; use up to %d letters, digits and - _ . : /", name, maxResourceName)
	}
	return nil
}
