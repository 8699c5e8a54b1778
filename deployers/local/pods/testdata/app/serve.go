package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

// serve answers on 8080 and, if it has a certificate, on 443, until SIGTERM.
func serve() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	http.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/name", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getenv("HOSTNAME")) })
	http.HandleFunc("/peer", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
	http.HandleFunc("/say/{text}", func(_ http.ResponseWriter, r *http.Request) { fmt.Println(r.PathValue("text")) })
	http.HandleFunc("/grpc.health.v1.Health/Check", health)
	http.HandleFunc("/admit", admit)
	http.HandleFunc("/convert", convert)
	http.HandleFunc("/apis/served.example.com/v1", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"served.example.com/v1","resources":[],"user":%q}`,
			r.Header.Get("X-Remote-User"))
	})
	plain := &http.Server{Addr: ":8080", Protocols: new(http.Protocols)}
	plain.Protocols.SetHTTP1(true)
	plain.Protocols.SetUnencryptedHTTP2(true)
	fmt.Println("started")
	go func() { check(plain.ListenAndServe()) }()
	if _, err := os.Stat("/tls"); err == nil {
		go func() { check(http.ListenAndServeTLS(":443", "/tls/tls.crt", "/tls/tls.key", nil)) }()
	}
	<-stop
	fmt.Println("terminated")
}

// health is gRPC's health service, for which all is serving but "broken".
func health(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body)
	status := byte(1)
	if strings.Contains(string(request), "broken") {
		status = 2
	}
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	w.Write([]byte{0, 0, 0, 0, 2, 8, status})
}

type review struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Request    struct {
		UID               string           `json:"uid"`
		Name              string           `json:"name"`
		DesiredAPIVersion string           `json:"desiredAPIVersion"`
		Objects           []map[string]any `json:"objects"`
	} `json:"request"`
}

func (r review) answer(w http.ResponseWriter, response map[string]any) {
	response["uid"] = r.Request.UID
	w.Header().Set("Content-Type", "application/json")
	check(json.NewEncoder(w).Encode(map[string]any{"apiVersion": r.APIVersion, "kind": r.Kind, "response": response}))
}

func admit(w http.ResponseWriter, r *http.Request) {
	var asked review
	check(json.NewDecoder(r.Body).Decode(&asked))
	asked.answer(w, map[string]any{
		"allowed": asked.Request.Name != "bad", "status": map[string]any{"message": "judged by " + os.Getenv("HOSTNAME")},
	})
}

func convert(w http.ResponseWriter, r *http.Request) {
	var asked review
	check(json.NewDecoder(r.Body).Decode(&asked))
	for _, object := range asked.Request.Objects {
		object["apiVersion"], object["convertedBy"] = asked.Request.DesiredAPIVersion, os.Getenv("HOSTNAME")
	}
	asked.answer(w, map[string]any{"convertedObjects": asked.Request.Objects, "result": map[string]any{"status": "Success"}})
}

// ask prints the status with which the API server, at host or else where the variables say, answers the pod's account.
func ask(host, path string) {
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	token, err := os.ReadFile(account + "token")
	check(err)
	ca, err := os.ReadFile(account + "ca.crt")
	check(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	if host == "" {
		host = os.Getenv("KUBERNETES_SERVICE_HOST") + ":" + os.Getenv("KUBERNETES_SERVICE_PORT")
	}
	request, err := http.NewRequest(http.MethodGet, "https://"+host+path, nil)
	check(err)
	request.Header.Set("Authorization", "Bearer "+string(token))
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}).RoundTrip(request)
	check(err)
	fmt.Print(response.StatusCode)
}
