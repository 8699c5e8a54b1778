package gke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauth "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/google"
	"github.com/kubetest/kubetest/internal/googleauth"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	tokenRole = "gke-token"
	// earlyRefresh makes a client ask again before a request can go out with a token about to expire.
	earlyRefresh = time.Minute
)

// pluginUser names this binary as the credential plugin, since a token lasts an hour and a suite may not.
func pluginUser(ref deployers.Ref) *api.AuthInfo {
	self := proc.Self(tokenRole, ref.Options[google.OptionKeyFile])
	return &api.AuthInfo{Exec: &api.ExecConfig{
		APIVersion: clientauth.SchemeGroupVersion.String(), Command: self.Path, Args: self.Args,
		InteractiveMode: api.NeverExecInteractiveMode,
		InstallHint:     "This kubeconfig needs the kubetest binary that wrote it, at " + self.Path,
	}}
}

// printCredential is the plugin. Its argument is a key file, or empty for the default chain.
func printCredential(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return errors.New("want one argument: a key file, or an empty one")
	}
	credentials, err := googleauth.Find(args[0])
	if err != nil {
		return err
	}
	status := &clientauth.ExecCredentialStatus{}
	err = cloud.BackoffOf(nil).Brief().Retry(ctx, google.Transient, func(ctx context.Context) error {
		token, err := credentials.Token(ctx)
		if err != nil {
			return err
		}
		if status.Token = token.Value; !token.Expiry.IsZero() {
			status.ExpirationTimestamp = new(metav1.NewTime(token.Expiry.Add(-earlyRefresh)))
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("get a Google access token: %w", err)
	}
	return json.NewEncoder(os.Stdout).Encode(clientauth.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: clientauth.SchemeGroupVersion.String(), Kind: "ExecCredential"}, Status: status,
	})
}
