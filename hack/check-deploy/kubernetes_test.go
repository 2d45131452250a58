// Package checkdeploy checks the files in deploy/ against the types of the
// programs that read them. It is a module of its own, to keep those out of tollrun's.
package checkdeploy

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const deploy = "../../deploy/"

// checkManifest decodes strictly, as `kubectl apply` does, and follows the names that refer to each other.
func checkManifest(text string) error {
	scheme := runtime.NewScheme()
	errs := []error{core.AddToScheme(scheme), apps.AddToScheme(scheme)}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	var configMaps, quotas []string
	for documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return errors.Join(errs...)
		} else if err != nil {
			return err
		}
		object, _, err := decoder.Decode(document, nil, nil)
		errs = append(errs, err)
		switch object := object.(type) {
		case *core.ConfigMap:
			configMaps = append(configMaps, object.Name)
		case *core.ResourceQuota:
			for _, scope := range object.Spec.ScopeSelector.MatchExpressions {
				for _, class := range scope.Values {
					quotas = append(quotas, object.Namespace+"/"+class)
				}
			}
		case *core.Pod:
			errs = append(errs, checkPod(object.Spec, configMaps))
		case *apps.DaemonSet:
			selector, err := meta.LabelSelectorAsSelector(object.Spec.Selector)
			if err == nil && !selector.Matches(labels.Set(object.Spec.Template.Labels)) {
				err = errors.New("the selector does not match the template")
			}
			errs = append(errs, err, checkPod(object.Spec.Template.Spec, configMaps), checkEveryNode(object, quotas))
		}
	}
}

// checkEveryNode finds what would keep the daemon off a node, on GKE too.
func checkEveryNode(set *apps.DaemonSet, quotas []string) error {
	pod := set.Spec.Template.Spec
	if strings.HasPrefix(pod.PriorityClassName, "system-") && !slices.Contains(quotas, set.Namespace+"/"+pod.PriorityClassName) {
		return fmt.Errorf("no quota for %s", pod.PriorityClassName)
	}
	if !slices.Contains(pod.Tolerations, core.Toleration{Operator: core.TolerationOpExists}) {
		return errors.New("some taints are not tolerated")
	}
	return nil
}

func checkPod(pod core.PodSpec, configMaps []string) error {
	var errs []error
	var volumes []string
	for _, volume := range pod.Volumes {
		volumes = append(volumes, volume.Name)
		if source := volume.ConfigMap; source != nil && !slices.Contains(configMaps, source.Name) {
			errs = append(errs, fmt.Errorf("no ConfigMap %q", source.Name))
		}
	}
	for _, container := range pod.Containers {
		for _, mount := range container.VolumeMounts {
			if !slices.Contains(volumes, mount.Name) {
				errs = append(errs, fmt.Errorf("no volume %q", mount.Name))
			}
		}
		for _, probe := range []*core.Probe{container.ReadinessProbe, container.LivenessProbe} {
			probed := func(port core.ContainerPort) bool {
				return port.Name == probe.HTTPGet.Port.StrVal && slices.Contains(container.Args, fmt.Sprintf(":%d", port.ContainerPort))
			}
			if probe != nil && !slices.ContainsFunc(container.Ports, probed) {
				errs = append(errs, fmt.Errorf("nothing listens on port %s", &probe.HTTPGet.Port))
			}
		}
	}
	return errors.Join(errs...)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestKubernetesManifests(t *testing.T) {
	paths, _ := filepath.Glob(deploy + "kubernetes/*")
	if len(paths) == 0 {
		t.Fatal("no manifests")
	}
	for _, path := range paths {
		if err := checkManifest(read(t, path)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestBrokenManifestsAreRefused(t *testing.T) {
	text := read(t, deploy+"kubernetes/daemonset.yaml")
	for _, fault := range []struct{ from, to, want string }{
		{"hostPID:", "hostPid:", "unknown field"},
		{"apps/v1", "apps/v2", "no kind"},
		{"memory: 512Mi", "memory: 512MiB", "quantit"},
		{"- name: cgroups\n", "- name: cgroup\n", "no volume"},
		{"configMap: {name: tollrund}", "configMap: {name: other}", "no ConfigMap"},
		{"containerPort: 9477", "containerPort: 9478", "nothing listens"},
		{"values: [system-node-critical]", "values: [system-cluster-critical]", "no quota"},
		{"operator: Exists", "{operator: Exists, effect: NoSchedule}", "taints"},
		{"matchLabels:\n", "matchLabels:\n      other: label\n", "selector"},
	} {
		if err := checkManifest(strings.Replace(text, fault.from, fault.to, 1)); err == nil || !strings.Contains(err.Error(), fault.want) {
			t.Errorf("with %q: %v", fault.to, err)
		}
	}
}
