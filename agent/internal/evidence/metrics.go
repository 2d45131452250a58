package evidence

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/verdict"
)

// denyingRules bound a label whose value a client chooses.
var denyingRules = []string{
	classifier.RuleCommitTree, classifier.RuleHistorySearch, classifier.RuleObjectEnumeration,
	classifier.RulePeerStash, classifier.RulePeerChanges, classifier.RulePeerWorktree, classifier.RuleIndexLock,
	classifier.RulePeerKill, classifier.RuleProjectDeny,
}

type metrics struct {
	denials, verdicts *prometheus.CounterVec
	faults, lost      prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) metrics {
	counters := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		// A series that starts at zero shows its first increase.
		for _, value := range values {
			vector.WithLabelValues(value)
		}
		return vector
	}
	m := metrics{
		denials: counters("tollrun_denials_total", "Commands that the hook denied.", "rule", denyingRules...),
		verdicts: counters("tollrun_verdicts_total", "Final verdicts on denials.", "verdict",
			string(verdict.Proven), string(verdict.Inconclusive), string(verdict.Violated), string(verdict.Unwatched)),
		faults: prometheus.NewCounter(prometheus.CounterOpts{Name: "tollrun_faults_total", Help: "Faults of tollrun that let a command run as written."}),
		lost:   prometheus.NewCounter(prometheus.CounterOpts{Name: "tollrun_tracer_lost_events_total", Help: "Events that the tracer dropped."}),
	}
	if registry != nil {
		registry.MustRegister(m.denials, m.verdicts, m.faults, m.lost)
	}
	return m
}

func (m metrics) denied(rule string) {
	if !slices.Contains(denyingRules, rule) {
		rule = "(other)"
	}
	m.denials.WithLabelValues(rule).Inc()
}
