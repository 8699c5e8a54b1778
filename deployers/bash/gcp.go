package bash

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/signals/proc"
)

func (d deployer) onGCP(ref deployers.Ref) bool {
	return slices.Contains([]string{"gce", "gke", "node"}, d.setting(ref, optionProvider))
}

func (d deployer) leases(ref deployers.Ref) bool {
	asked := d.onGCP(ref) || ref.Options["project-type"] != ""
	return asked && d.project(ref) == "" && d.Wanted(ref.Options)
}

// Acquire leases a project unless an option or $PROJECT names one.
func (d deployer) Acquire(ctx context.Context, ref deployers.Ref) (*deployers.Lease, error) {
	if !d.leases(ref) {
		return nil, nil
	}
	return d.Leaser.Acquire(ctx, ref)
}

func (d deployer) checkGCP(ref deployers.Ref) (checks []deployers.Check) {
	if !d.onGCP(ref) {
		return nil
	}
	if d.project(ref) == "" && !d.leases(ref) {
		checks = append(checks, deployers.Check{
			Name: "project", Detail: "none is set, so the scripts use gcloud's default", Remedy: "choose one with --gcp-project",
		})
	}
	if _, err := os.Stat(publicKey(d.Host.Getenv)); err != nil {
		checks = append(checks, deployers.Check{
			Name: "SSH key", Detail: err.Error(), Remedy: `tests that log in to nodes need it; "gcloud compute config-ssh" makes one`,
		})
	}
	return checks
}

func publicKey(getenv func(string) string) string {
	return filepath.Join(getenv("HOME"), ".ssh", "google_compute_engine.pub")
}

func gcloud(args ...string) proc.Command {
	return proc.Command{Path: "gcloud", Args: args, Name: "gcloud " + strings.Join(args[:2], " ")}
}

// ask returns gcloud's answer, which must not be empty.
func (s *session) ask(ctx context.Context, command proc.Command) (string, error) {
	answer, err := proc.Text(ctx, s.hosted(command))
	if err == nil && answer == "" {
		err = fmt.Errorf("gcloud %s printed nothing", strings.Join(command.Args, " "))
	}
	return answer, err
}

func (s *session) loginCommands() []proc.Command {
	if key := s.deployer.setting(s.ref, optionKeyFile); key != "" && s.deployer.onGCP(s.ref) {
		return []proc.Command{gcloud("auth", "activate-service-account", "--key-file="+key)}
	}
	return nil
}

func (s *session) login(ctx context.Context) error {
	for _, command := range s.loginCommands() {
		if err := proc.Run(ctx, s.hosted(command)); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) prepareGCP(ctx context.Context) error {
	if err := s.login(ctx); err != nil || s.ref.Options[optionImageFamily] == "" {
		return err
	}
	image, err := s.ask(ctx, s.imageCommand())
	s.useImage(image)
	return err
}

func (s *session) imageCommand() proc.Command {
	return gcloud("compute", "images", "describe-from-family", s.ref.Options[optionImageFamily],
		"--project="+s.ref.Options[optionImageProject], "--format=value(name)")
}

func (s *session) useImage(name string) {
	s.Variables = append(s.Variables, "KUBE_GCE_NODE_IMAGE="+name, "KUBE_GCE_NODE_PROJECT="+s.ref.Options[optionImageProject])
}

// authorizeKey lets the user's SSH key into the project's machines.
func (s *session) authorizeKey(ctx context.Context) error {
	key, err := os.ReadFile(publicKey(s.getenv))
	fields := strings.Fields(string(key))
	if err != nil || len(fields) < 2 || !s.deployer.onGCP(s.ref) {
		return nil // Preflight has warned of a missing key
	}
	known, err := proc.Text(ctx, s.hosted(gcloud("compute", "project-info", "describe", "--format=json(commonInstanceMetadata)")))
	if err != nil || strings.Contains(known, fields[1]) {
		return err
	}
	return proc.Run(ctx, s.hosted(gcloud("compute", "config-ssh")))
}

func (s *session) proxyCommand() proc.Command {
	zone := cmp.Or(s.getenv("KUBE_GCE_ZONE"), "us-central1-b") // the scripts' default
	return gcloud("compute", "instances", "describe", s.ref.Options[optionProxy], "--zone="+zone,
		"--format=value(networkInterfaces[0].accessConfigs[0].natIP)")
}

func (s *session) findProxy(ctx context.Context) error {
	if s.ref.Options[optionProxy] == "" {
		return nil
	}
	address, err := s.ask(ctx, s.proxyCommand())
	if err != nil {
		return fmt.Errorf("find the SSH proxy: %w", err)
	}
	s.Variables = append(s.Variables, "KUBE_SSH_BASTION="+address+":22")
	return s.save()
}

// Created returns when the project's newest instance group was made.
func (d deployer) Created(ctx context.Context, ref deployers.Ref) (newest time.Time, err error) {
	if d.leases(ref) {
		return newest, nil // a leased project comes empty
	}
	s := d.newSession(ref, deployers.Spec{})
	if err := s.login(ctx); err != nil {
		return newest, err
	}
	stamps, err := proc.Text(ctx, s.hosted(gcloud("compute", "instance-groups", "list", "--format=value(creationTimestamp)")))
	if err != nil {
		return newest, err
	}
	for stamp := range strings.FieldsSeq(stamps) {
		created, err := time.Parse(time.RFC3339, stamp)
		if err != nil {
			return newest, fmt.Errorf("gcloud listed an instance group made at %q, which is no time", stamp)
		}
		if created.After(newest) {
			newest = created
		}
	}
	return newest, nil
}
