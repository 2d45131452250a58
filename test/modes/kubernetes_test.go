//go:build guest && linux

package modes

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/engines"
)

// apiServer is that of hack/control-plane, as the guest reaches it.
const apiServer = "https://10.0.2.2:6443"

const daemonSet = "/apis/apps/v1/namespaces/tollrun/daemonsets/tollrund"

var apiClient = http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

// api stands for kubectl, which takes an emulated guest many seconds to start.
func api(t *testing.T, method, path, contentType, body string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, apiServer+path, strings.NewReader(body))
	testutil.Must(t, err)
	request.Header = http.Header{"Authorization": {"Bearer test"}, "Content-Type": {contentType}}
	response, err := apiClient.Do(request)
	testutil.Must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %v %s", method, path, err, answer)
	}
	return answer
}

func apply(t *testing.T, manifests string) {
	t.Helper()
	collections := map[string]string{
		"Namespace": "/api/v1/namespaces", "ResourceQuota": "/api/v1/namespaces/tollrun/resourcequotas", "Pod": "/api/v1/namespaces/default/pods",
		"ConfigMap": "/api/v1/namespaces/tollrun/configmaps", "DaemonSet": "/apis/apps/v1/namespaces/tollrun/daemonsets",
	}
	for manifest := range strings.SplitSeq(manifests, "\n---\n") {
		kind := regexp.MustCompile(`(?m)^kind: (\w+)`).FindStringSubmatch(manifest)[1]
		api(t, http.MethodPost, collections[kind]+"?fieldValidation=Strict", "application/yaml", manifest)
	}
}

// A pod is the part of one that the test reads.
type pod struct {
	Metadata struct{ Name string }
	Status   struct {
		ContainerStatuses []struct {
			ContainerID  string
			Ready        bool
			RestartCount int
		}
	}
}

// awaitPods waits until a namespace has that many pods, all ready, and none of them the one named.
func awaitPods(t *testing.T, namespace string, count int, gone string) []pod {
	t.Helper()
	var list struct{ Items []pod }
	engines.Await(t, "the pods of "+namespace, func() bool {
		list.Items = nil
		testutil.Must(t, json.Unmarshal(api(t, http.MethodGet, "/api/v1/namespaces/"+namespace+"/pods", "", ""), &list))
		for _, p := range list.Items {
			statuses := p.Status.ContainerStatuses
			if len(statuses) > 0 && statuses[0].RestartCount > 0 {
				t.Fatalf("a container has died: %+v", p)
			}
			if len(statuses) == 0 || !statuses[0].Ready || p.Metadata.Name == gone {
				return false
			}
		}
		return len(list.Items) == count
	})
	return list.Items
}

// joinCluster makes the guest a node, with the images loaded.
func joinCluster(t *testing.T) {
	const sidecar, workspace, pause = "registry.example/tollrun:test", "registry.example/tollrun-workspace:test", "registry.example/pause:test"
	engines.Run(t, "modprobe virtio_net; busybox ip link set eth0 up; busybox ip addr add 10.0.2.15/24 dev eth0; mount --make-rshared /")
	api(t, http.MethodGet, "/readyz", "", "")
	write(t, "/etc/cni/net.d/00-pods.conflist", `{"cniVersion": "0.4.0", "name": "pods", "plugins": [
{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}`)
	stopDocker := engines.StartDocker(t, `[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "`+pause+`"
cni.bin_dir = "/usr/lib/cni"`)
	buildImages(t, sidecar, workspace)
	engines.Run(t, fmt.Sprintf(`docker import -c 'ENTRYPOINT ["/bin/busybox", "sleep", "1d"]' %s %s
docker save %[2]s %s %s | ctr -n k8s.io images import -`, engines.Busybox(t), pause, sidecar, workspace))
	stopDocker()

	dir := openDir(t)
	write(t, dir+"/kubeconfig", `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
"clusters": [{"name": "test", "cluster": {"server": "`+apiServer+`", "insecure-skip-tls-verify": true}}],
"users": [{"name": "test", "user": {"token": "test"}}], "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`)
	// The guest's root is a tmpfs, and it has no disk to measure.
	write(t, dir+"/kubelet.yaml", `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
localStorageCapacityIsolation: false
evictionHard: {memory.available: 50Mi}
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
runtimeRequestTimeout: 10m
`)
	engines.Serve(t, "", "kubelet", "--config", dir+"/kubelet.yaml", "--kubeconfig", dir+"/kubeconfig", "--node-ip", "10.0.2.15")
}

func TestKubernetesSidecar(t *testing.T) {
	joinCluster(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(engines.Run(t, "tail -n 40 /var/log/pods/*/*/*.log || true"))
		}
	})
	apply(t, shipped("kubernetes/daemonset.yaml"))
	sidecar := awaitPods(t, "tollrun", 1, "")[0]
	for _, name := range []string{"first", "second"} {
		apply(t, strings.Replace(shipped("kubernetes/agent-pod.yaml"), "name: coding-agent", "name: "+name, 1))
	}
	var shells []*shell
	for _, p := range awaitPods(t, "default", 2, "") {
		id := strings.TrimPrefix(p.Status.ContainerStatuses[0].ContainerID, "containerd://")
		pid := read("/run/containerd/io.containerd.runtime.v2.task/k8s.io/" + id + "/init.pid")
		shells = append(shells, enter(t, pid, "ctr", "-n", "k8s.io", "task", "exec", "--exec-id", "shell", id, "sh"))
	}
	servesTwoWorkspaces(t, shells[0], shells[1], func(t *testing.T) {
		// As `kubectl rollout restart` does.
		api(t, http.MethodPatch, daemonSet, "application/merge-patch+json", `{"spec": {"template": {"metadata": {"annotations": {"restarted": "once"}}}}}`)
		awaitPods(t, "tollrun", 1, sidecar.Metadata.Name)
	})
	awaitPods(t, "default", 2, "")
}
