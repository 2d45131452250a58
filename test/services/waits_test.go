//go:build linux

package services

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

const goTests = `package a

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestSuite(t *testing.T) {
	held := make([]byte, 600<<20)
	for i := 0; i < len(held); i += 4096 {
		held[i] = 1
	}
	os.WriteFile("../suite.pid", fmt.Appendln(nil, os.Getpid()), 0o644)
	for _, err := os.Stat("../done"); err != nil; _, err = os.Stat("../done") {
		time.Sleep(20 * time.Millisecond)
	}
	t.Log(held[0])
}

func TestY(t *testing.T) {}
`

func TestOneTestRunsBesideAPeersSuite(t *testing.T) {
	testutil.NeedProgram(t, "go")
	p := newProject(t, `admission.pool = "1100MiB"`) // two suites do not fit
	p.Write("go.mod", "module shop\n\ngo 1.22\n")
	p.Write("a/a_test.go", goTests)
	peer := p.Harness()
	startSuite := func() *standin.Call {
		call := peer.Start("go test -count=1 ./...")
		p.AwaitHolder(p.AwaitProcess("suite.pid"), "the suite", func(job protocol.Job) bool { return job.Memory > 600*mib })
		return call
	}
	learned := startSuite()
	p.Write("done", "")
	expectPassed(t, learned.Wait())
	p.Bash("rm done suite.pid")

	suite := startSuite()
	expectPassed(t, p.Harness().Run("go test ./a -run TestY"))
	p.Write("done", "")
	expectPassed(t, suite.Wait())
}

// Each install ends only once all three have begun.
func TestThreeFirstInstallsRunTogether(t *testing.T) {
	p := newProject(t)
	var calls []*standin.Call
	for i := range 3 {
		dir := filepath.Dir(p.Write(fmt.Sprint(i, "/package.json"),
			`{"scripts": {"postinstall": "touch began; until [ -e ../0/began -a -e ../1/began -a -e ../2/began ]; do sleep 0.5; done"}}`))
		calls = append(calls, p.HarnessWith(standin.Options{Dir: dir}).Start("npm install"))
	}
	for _, call := range calls {
		if result := call.Wait(); result.Code != 0 {
			t.Errorf("%+v", result)
		}
	}
}

func TestACheckThatMissedItsTurnBehindAPromptIsNext(t *testing.T) {
	p := newProject(t, "admission.resources.build.capacity = 1")
	p.Write("package.json", `{"scripts": {"test": "sh test.sh", "build": "sleep 1; echo $WHO >>order"}}`)
	asked, approve := make(chan struct{}), make(chan bool)
	prompted := p.Harness()
	first := prompted.Begin(standin.Input{Command: "WHO=prompted npm run build", Prompt: func() bool {
		close(asked)
		return <-approve
	}})
	<-asked
	holder := p.Harness().Start("npm test") // it starts when the turn lapses
	p.AwaitProcess("test.pid")
	second := p.Harness().Start("WHO=later npm run build")
	p.AwaitJob("a waiter", func(job protocol.Job) bool { return job.Place == 1 })
	approve <- true
	p.AwaitJob("first place", func(job protocol.Job) bool { return job.Owner == prompted.Owner() && job.Place == 1 })
	p.Write("done", "")
	for _, call := range []*standin.Call{holder, first, second} {
		if result := call.Wait(); result.Code != 0 {
			t.Errorf("%+v", result)
		}
	}
	if order, _ := os.ReadFile(filepath.Join(p.Dir, "order")); strings.Join(strings.Fields(string(order)), " ") != "prompted later" {
		t.Errorf("they ran in the order %q", order)
	}
}
