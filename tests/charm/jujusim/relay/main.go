// Relay stands in for every program on a simulated hook's PATH. Like Juju's own
// hook tools, it hands its arguments and input to the agent and prints the answer.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
)

func main() {
	code, err := relay()
	if err != nil {
		fmt.Fprintln(os.Stderr, "ERROR", err)
		code = 2
	}
	os.Exit(code)
}

func relay() (int, error) {
	stdin, err := io.ReadAll(os.Stdin)
	if err != nil {
		return 0, err
	}
	agent, err := net.Dial("unix", os.Getenv("JUJU_AGENT_SOCKET_ADDRESS"))
	if err != nil {
		return 0, err
	}
	defer agent.Close()

	call := map[string]any{"Program": filepath.Base(os.Args[0]), "Args": os.Args[1:], "Stdin": string(stdin)}
	if err := json.NewEncoder(agent).Encode(call); err != nil {
		return 0, err
	}
	var answer struct {
		Stdout, Stderr string
		Code           int
	}
	err = json.NewDecoder(agent).Decode(&answer)
	fmt.Fprint(os.Stdout, answer.Stdout)
	fmt.Fprint(os.Stderr, answer.Stderr)
	return answer.Code, err
}
