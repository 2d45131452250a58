// Package doctor finds out what works here by trying it, and says how to fix the rest.
package doctor

import (
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Status is the result of one check.
type Status string

// With a warning tollrun works, but does less than it could or cannot tell. With a failure it does not do its job.
const (
	OK   Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// Check is one line of the report. Fix is set unless Status is OK.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func ok(name, detail string) Check        { return Check{name, OK, detail, ""} }
func warn(name, detail, fix string) Check { return Check{name, Warn, detail, fix} }
func fail(name, detail, fix string) Check { return Check{name, Fail, detail, fix} }

// Report is every check, in the order in which to fix them.
type Report struct {
	Checks []Check `json:"checks"`
}

// Failed reports whether any check failed.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Status == Fail })
}

// patience bounds each program that a check runs.
const patience = 30 * time.Second

type doctor struct {
	site   harness.Site
	client client.Client
	daemon protocol.Agent
	// unreached says why no daemon answered. Then nothing that needs one is tried.
	unreached *Check
}

// Examine runs the checks, and calls progress with each as it ends.
func Examine(site harness.Site, progress func(Check)) Report {
	d := &doctor{site: site, client: client.Client{Home: site.Layout}}
	d.unreached = d.reach()
	var report Report
	for _, examine := range []func() []Check{d.config, d.daemonChecks, swap, d.watchers, windowsDrive, d.harnesses, d.git, d.gitHooks} {
		for _, check := range examine() {
			progress(check)
			report.Checks = append(report.Checks, check)
		}
	}
	return report
}
