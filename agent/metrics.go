//go:build unix

package agent

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/protocol"
)

// maxResourceLabels bounds the series that clients can create, since they choose resource names.
const maxResourceLabels = 32

// metrics has no label that holds command text.
type metrics struct {
	daemon    *daemon
	registry  *prometheus.Registry
	waits     *prometheus.HistogramVec
	outcomes  *prometheus.CounterVec
	mu        sync.Mutex
	resources map[string]bool // those that have a label

	depth, holders, capacity, jobs             *prometheus.Desc
	poolSize, poolUsed, poolExpected, sessions *prometheus.Desc
}

func newMetrics(d *daemon) *metrics {
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("tollrun_"+name, help, labels, nil)
	}
	m := &metrics{
		daemon: d, registry: prometheus.NewRegistry(), resources: map[string]bool{},
		waits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tollrun_queue_wait_seconds", Help: "How long admitted jobs waited.",
			Buckets: []float64{0.1, 1, 5, 15, 60, 180, 600, 1800},
		}, []string{"resource"}),
		outcomes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tollrun_jobs_completed_total", Help: "Completed jobs.",
		}, []string{"kind", "outcome"}),
		depth:        gauge("queue_depth", "Jobs that wait for a slot or for memory.", "resource"),
		holders:      gauge("queue_holders", "Jobs that hold a slot.", "resource"),
		capacity:     gauge("queue_capacity", "Slots.", "resource"),
		jobs:         gauge("jobs", "Jobs that are not completed.", "state"),
		poolSize:     gauge("pool_size_bytes", "The memory that all jobs may use together."),
		poolUsed:     gauge("pool_used_bytes", "The anonymous memory that jobs use, and what they left in tmpfs."),
		poolExpected: gauge("pool_expected_bytes", "The memory that running jobs are expected to reach."),
		sessions:     gauge("sessions", "Harnesses that live, or that left jobs behind."),
	}
	m.registry.MustRegister(m, m.waits, m.outcomes, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) label(resource string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.resources) >= maxResourceLabels && !m.resources[resource] {
		return "(other)"
	}
	m.resources[resource] = true
	return resource
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{m.depth, m.holders, m.capacity, m.jobs, m.poolSize, m.poolUsed, m.poolExpected, m.sessions} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for series, value := range m.gauges() {
		out <- prometheus.MustNewConstMetric(series.desc, prometheus.GaugeValue, float64(value), strings.Fields(series.label)...)
	}
}

type series struct {
	desc  *prometheus.Desc
	label string
}

func (m *metrics) gauges() map[series]int64 {
	events, admin, machine := m.daemon.loop, job.Viewer{Admin: true}, m.daemon.runner.Machine()
	status := loop.Read(events, func(s *scheduler.Scheduler) protocol.Status { return s.Status(admin, "", machine) })
	pool := status.Pool
	values := map[series]int64{
		{desc: m.poolSize}: pool.Size, {desc: m.poolUsed}: pool.Used, {desc: m.poolExpected}: pool.Expected,
		{desc: m.sessions}: int64(len(loop.Read(events, func(s *scheduler.Scheduler) []protocol.Session { return s.Sessions(admin) }))),
	}
	states := loop.Read(events, (*scheduler.Scheduler).States)
	for _, state := range []protocol.State{protocol.Queued, protocol.Running, protocol.Yielded, protocol.CancelRequested, protocol.Reaped} {
		values[series{m.jobs, string(state)}] = int64(states[state])
	}

	// A resource that was once in use keeps its series.
	m.mu.Lock()
	idle := maps.Clone(m.resources)
	m.mu.Unlock()
	for _, resource := range status.Resources {
		delete(idle, resource.Name)
	}
	for name := range idle {
		one := loop.Read(events, func(s *scheduler.Scheduler) protocol.Status { return s.Status(admin, name, machine) })
		status.Resources = append(status.Resources, one.Resources...)
	}
	for _, resource := range status.Resources {
		label := m.label(resource.Name)
		values[series{m.depth, label}] += int64(len(resource.Waiters))
		values[series{m.holders, label}] += int64(len(resource.Holders))
		values[series{m.capacity, label}] += int64(resource.Capacity)
	}
	return values
}

// serve answers on addr until ctx ends. An empty addr is off.
func (m *metrics) serve(ctx context.Context, addr string) error {
	if addr == "" {
		return nil
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("--metrics-addr: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	routes.HandleFunc("GET /healthz", m.health)
	web := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { web.Close() })
	m.daemon.log.Info("serving metrics", "address", listener.Addr().String())
	go web.Serve(listener) //nolint:errcheck // it returns when closed
	return nil
}

// health asks the scheduler, so a daemon that is stuck does not answer.
func (m *metrics) health(w http.ResponseWriter, _ *http.Request) {
	if loop.Read(m.daemon.loop, (*scheduler.Scheduler).Load).Stopping || !m.daemon.server.Reachable() {
		http.Error(w, "not serving", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
