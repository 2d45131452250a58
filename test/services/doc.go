// Package services runs real dev servers, databases and checks in sessions: what must outlive a deadline or a harness, and what must not wait.
package services
