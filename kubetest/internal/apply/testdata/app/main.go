// Command app is the program in the pods of this package's tests.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"
)

var build = "first"

func main() {
	exit := flag.Bool("exit", false, "end at once, with success")
	hook := flag.Bool("hook", false, "serve a webhook, but only a second after the pod is ready")
	flag.Parse()
	fmt.Println("this is the", build, "build")
	if *exit {
		return
	}
	ready := make(chan struct{}, 1)
	http.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {
		select {
		case ready <- struct{}{}:
		default:
		}
	})
	http.HandleFunc("/only-probes", func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.UserAgent(), "kube-probe/") {
			http.NotFound(w, r)
		}
	})
	http.HandleFunc("/mutate", mutate)
	if *hook {
		go func() {
			<-ready
			time.Sleep(time.Second)
			log.Fatal(http.ListenAndServeTLS(":9443", "/tls/tls.crt", "/tls/tls.key", nil))
		}()
	}
	log.Fatal(http.ListenAndServe(":8080", nil))
}

func mutate(w http.ResponseWriter, r *http.Request) {
	var review struct{ Request struct{ UID string } }
	_ = json.NewDecoder(r.Body).Decode(&review)
	_ = json.NewEncoder(w).Encode(map[string]any{
		"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
		"response": map[string]any{
			"uid": review.Request.UID, "allowed": true, "patchType": "JSONPatch",
			"patch": []byte(`[{"op": "add", "path": "/spec/seen", "value": "by the webhook"}]`),
		},
	})
}
