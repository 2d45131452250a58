// Package peers tests that a session harms only its own: processes, work in git, and tollrun's controls.
package peers
