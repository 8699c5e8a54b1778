// App is the program in the tests' image. Its first argument says what it does.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"
)

func main() {
	switch args := os.Args[2:]; os.Args[1] {
	case "serve":
		serve()
	case "report":
		dir, _ := os.Getwd()
		host, _ := os.Hostname()
		check(json.NewEncoder(os.Stdout).Encode(map[string]any{
			"Args": args, "Env": os.Environ(), "Dir": dir, "Host": host, "PID": os.Getpid(), "UID": os.Getuid(), "GID": os.Getgid(),
		}))
	case "cat":
		for _, name := range args {
			data, err := os.ReadFile(name)
			check(err)
			fmt.Printf("%s", data)
		}
	case "write":
		check(os.WriteFile(args[0], []byte(args[1]), 0o644))
	case "echo":
		_, err := io.Copy(os.Stdout, os.Stdin)
		check(err)
	case "exit": // CODE [TERMINATION MESSAGE]
		code, _ := strconv.Atoi(args[0])
		fmt.Fprintln(os.Stderr, "exiting at", time.Now().UnixNano())
		if len(args) > 1 {
			check(os.WriteFile("/dev/termination-log", []byte(args[1]), 0o644))
		}
		os.Exit(code)
	case "dial":
		_, err := net.Dial("tcp", args[0])
		check(err)
	case "get":
		response, err := http.Get(args[0])
		check(err)
		fmt.Print(response.StatusCode, " ")
		_, err = io.Copy(os.Stdout, response.Body)
		check(err)
	case "become": // UID DIR, as the entry point of a database does
		uid, _ := strconv.Atoi(args[0])
		check(os.Mkdir(args[1], 0o700))
		check(os.Chown(args[1], uid, uid))
		check(syscall.Setuid(uid))
		check(os.WriteFile(args[1]+"/private", nil, 0o600))
		fmt.Println("now", os.Getuid())
	case "api":
		ask(args[0], args[1])
	default:
		check(fmt.Errorf("unknown command %s", os.Args[1]))
	}
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
