// Package person tests the commands with which a person sees and steers the machine,
// and how they cope with a daemon that is slow, stopped or badly started.
package person
