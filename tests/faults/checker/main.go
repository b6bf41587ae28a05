// Usage: checker HISTORY. Says whether a history, one JSON operation a line, is linearizable.
// The exit status is 0 if it is, 1 if it is not, and 2 without a verdict. A bad one is drawn in HISTORY.html.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

const timeLimit = 5 * time.Minute

func parse(input io.Reader) ([]operation, error) {
	var history []operation
	decoder := json.NewDecoder(input)
	decoder.DisallowUnknownFields()
	for decoder.More() {
		var op operation
		err := decoder.Decode(&op)
		if err == nil {
			err = op.validate()
		}
		if err != nil {
			return nil, fmt.Errorf("operation %d: %w", len(history)+1, err)
		}
		history = append(history, op)
	}
	if len(history) == 0 {
		return nil, fmt.Errorf("there are no operations")
	}
	return history, nil
}

func isLinearizable(path string) (bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	history, err := parse(file)
	if err != nil {
		return false, err
	}
	switch porcupine.CheckOperationsTimeout(model, toPorcupine(history), timeLimit) {
	case porcupine.Ok:
		return true, nil
	case porcupine.Unknown:
		return false, fmt.Errorf("no verdict after %v", timeLimit)
	}
	_, attempts := porcupine.CheckOperationsVerbose(model, toPorcupine(history), timeLimit)
	return false, porcupine.VisualizePath(model, attempts, path+".html")
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: checker HISTORY")
		os.Exit(2)
	}
	path := os.Args[1]
	isGood, err := isLinearizable(path)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", path, err)
		os.Exit(2)
	}
	if !isGood {
		fmt.Printf("not linearizable: see %s.html\n", path)
		os.Exit(1)
	}
}
