package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/wire"
	"github.com/kubetest/kubetest/signals/proc"
)

// Forwards is true of the verbs that the plugin has declared. Until Up has asked, it may have any.
func (deployer) Forwards(ref deployers.Ref, verb wire.Verb) bool {
	saved, err := readRecord(ref)
	return errors.Is(err, fs.ErrNotExist) || slices.Contains(saved.Verbs, string(verb))
}

// Forward calls the plugin with the request's verb.
func (d deployer) Forward(ctx context.Context, ref deployers.Ref, request wire.Request) (reply wire.Reply, err error) {
	command := d.command(ref, string(request.Verb))
	if saved, _ := readRecord(ref); !slices.Contains(saved.Verbs, string(request.Verb)) {
		return reply, fmt.Errorf("%s does not list the verb %s: %w", filepath.Base(d.path), request.Verb, errors.ErrUnsupported)
	}
	variables, err := requestVariables(request)
	if err != nil {
		return reply, err
	}
	replyFile, err := os.CreateTemp(ref.StateDir, "reply")
	if err != nil {
		return reply, err
	}
	defer func() { _, _ = replyFile.Close(), os.Remove(replyFile.Name()) }()
	command.Env = append(slices.Concat(command.Env, variables), "KUBETEST_REPLY="+replyFile.Name())
	command.Leftovers, command.Owner = proc.KeepOnSuccess, ref.ID
	if err := proc.Run(ctx, d.hosted(command)); err != nil {
		return reply, err
	}
	answer, err := os.ReadFile(replyFile.Name())
	if err == nil && len(answer) > 0 {
		err = json.Unmarshal(answer, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("read the reply of %s: %w", command.Name, err)
	}
	return reply, nil
}

// requestVariables holds the whole request as JSON, and its parts in a form that a shell can use.
func requestVariables(request wire.Request) ([]string, error) {
	whole, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	env := []string{
		"KUBETEST_REQUEST=" + string(whole), "KUBETEST_NAME=" + request.Name,
		"KUBETEST_NODE=" + request.Node, "KUBETEST_ZONE=" + request.Zone,
	}
	switch request.Verb {
	case wire.VerbResize:
		env = append(env, "KUBETEST_NODES="+strconv.Itoa(request.Nodes))
	case wire.VerbUpgrade:
		var to deployers.Upgrade
		err = json.Unmarshal(request.Body, &to)
		env = append(env, "KUBETEST_KUBERNETES_VERSION="+to.Spec.Version,
			"KUBETEST_CONTROL_PLANE_ONLY="+strconv.FormatBool(to.ControlPlaneOnly))
	case wire.VerbLoadImages:
		var images []deployers.Image
		err = json.Unmarshal(request.Body, &images)
		var archives []string
		for _, image := range images {
			archives = append(archives, image.Archive)
		}
		env = append(env, "KUBETEST_IMAGE_ARCHIVES="+strings.Join(archives, "\n"))
	}
	return env, err
}
