//go:build unix

package agent

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tollrun/tollrun/internal/protocol"
)

// maxResourceLabels bounds the series that clients can create, since they choose resource names.
const maxResourceLabels = 32

// metrics has no label that holds command text. The server's mutex guards resources.
type metrics struct {
	server    *server
	registry  *prometheus.Registry
	waits     *prometheus.HistogramVec
	outcomes  *prometheus.CounterVec
	resources map[string]bool

	depth, holders, capacity, jobs, memory *prometheus.Desc
}

func newMetrics(s *server) *metrics {
	gauge := func(name, help, label string) *prometheus.Desc {
		return prometheus.NewDesc("tollrun_"+name, help, []string{label}, nil)
	}
	m := &metrics{
		server: s, registry: prometheus.NewRegistry(), resources: map[string]bool{},
		waits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tollrun_queue_wait_seconds", Help: "How long admitted jobs waited.",
			Buckets: []float64{0.1, 1, 5, 15, 60, 180, 600, 1800},
		}, []string{"resource"}),
		outcomes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tollrun_jobs_completed_total", Help: "Completed jobs.",
		}, []string{"kind", "outcome"}),
		depth:    gauge("queue_depth", "Jobs that wait for a slot or for memory.", "resource"),
		holders:  gauge("queue_holders", "Jobs that hold a slot.", "resource"),
		capacity: gauge("queue_capacity", "Slots.", "resource"),
		jobs:     gauge("jobs", "Jobs that are not completed.", "state"),
		memory:   gauge("pool_memory_bytes", "The pool's size, and the anonymous memory that jobs use and are expected to.", "kind"),
	}
	m.registry.MustRegister(m, m.waits, m.outcomes, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) label(resource string) string {
	if len(m.resources) >= maxResourceLabels && !m.resources[resource] {
		return "(other)"
	}
	m.resources[resource] = true
	return resource
}

func (m *metrics) started(r *record) {
	if r.Job.Kind == protocol.Admitted {
		m.waits.WithLabelValues(m.label(r.Job.Resource)).Observe(r.Job.Started.Sub(r.Job.Created).Seconds())
	}
}

func (m *metrics) completed(r *record) {
	m.outcomes.WithLabelValues(string(r.Job.Kind), string(r.Life.Outcome())).Inc()
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{m.depth, m.holders, m.capacity, m.jobs, m.memory} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for series, value := range m.gauges() {
		out <- prometheus.MustNewConstMetric(series.desc, prometheus.GaugeValue, float64(value), series.label)
	}
}

type series struct {
	desc  *prometheus.Desc
	label string
}

func (m *metrics) gauges() map[series]int64 {
	s := m.server
	s.mu.Lock()
	defer s.mu.Unlock()
	pool := s.pool()
	values := map[series]int64{{m.memory, "size"}: pool.Size, {m.memory, "used"}: pool.Used, {m.memory, "expected"}: pool.Expected}
	for _, state := range []protocol.State{protocol.Queued, protocol.Running, protocol.Yielded, protocol.CancelRequested, protocol.Reaped} {
		values[series{m.jobs, string(state)}] = 0
	}
	for _, j := range s.jobs {
		values[series{m.jobs, string(j.Life.State)}]++
	}
	resources := s.liveResources()
	for resource := range m.resources {
		resources[resource] = true
	}
	for resource := range s.settings.current().Admission.Resources {
		resources[resource] = true
	}
	for resource := range resources {
		label := m.label(resource)
		values[series{m.depth, label}] += int64(len(s.queue.Waiters(resource)))
		values[series{m.holders, label}] += int64(len(s.queue.Holders(resource)))
		values[series{m.capacity, label}] += int64(s.queue.Capacity(resource))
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
	web := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: stallLimit, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { web.Close() })
	m.server.log.Info("serving metrics", "address", listener.Addr().String())
	go web.Serve(listener) //nolint:errcheck // it returns when closed
	return nil
}

// health takes the server's mutex, so a daemon that is stuck does not answer.
func (m *metrics) health(w http.ResponseWriter, _ *http.Request) {
	m.server.mu.Lock()
	serving := !m.server.stopping && !m.server.stranded
	m.server.mu.Unlock()
	if !serving {
		http.Error(w, "not serving", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
