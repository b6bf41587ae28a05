package main

import (
	"fmt"
	"math"

	"github.com/anishathalye/porcupine"
)

// The table has the keys 0 to keyCount-1, spread over its tablets. Values are above 0, which stands for no row.
const keyCount = 8

type table [keyCount]int64

// An operation is one line of a history.
type operation struct {
	Client int
	Kind   string // insert, upsert, update, delete or read
	Key    int
	Value  int64
	// For a write: done, refused (the key was present for an insert, and else absent) or unknown.
	Outcome string
	Rows    table // What a read saw, of all tablets at one snapshot.
	Start   int64
	End     int64
}

func (op operation) validate() error {
	switch {
	case op.End < op.Start:
		return fmt.Errorf("it ends before it starts")
	case op.Kind == "read":
		return nil
	case op.Kind != "insert" && op.Kind != "upsert" && op.Kind != "update" && op.Kind != "delete":
		return fmt.Errorf("unknown kind %q", op.Kind)
	case op.Outcome != "done" && op.Outcome != "refused" && op.Outcome != "unknown":
		return fmt.Errorf("unknown outcome %q", op.Outcome)
	case op.Key < 0 || op.Key >= keyCount:
		return fmt.Errorf("there is no key %d", op.Key)
	}
	return nil
}

// step says whether the operation could have had its outcome on these rows, and gives the rows after it.
func step(rows table, op operation) (bool, table) {
	if op.Kind == "read" {
		return op.Rows == rows, rows
	}
	isPresent := rows[op.Key] != 0
	applies := op.Kind == "upsert" || isPresent != (op.Kind == "insert")
	if applies && op.Kind == "delete" {
		rows[op.Key] = 0
	} else if applies {
		rows[op.Key] = op.Value
	}
	return op.Outcome == "unknown" || applies == (op.Outcome == "done"), rows
}

var model = porcupine.Model{
	Init: func() any { return table{} },
	Step: func(state, input, _ any) (bool, any) { return step(state.(table), input.(operation)) },
	DescribeOperation: func(input, _ any) string {
		op := input.(operation)
		if op.Kind == "read" {
			return fmt.Sprint("read ", op.Rows)
		}
		return fmt.Sprintf("%s(%d, %d) %s", op.Kind, op.Key, op.Value, op.Outcome)
	},
}

// A write of unknown outcome never returns: it may take effect at any later time, or after all else.
func toPorcupine(history []operation) []porcupine.Operation {
	operations := make([]porcupine.Operation, len(history))
	last := int64(math.MinInt64)
	for _, op := range history {
		if op.End > last {
			last = op.End
		}
	}
	for i, op := range history {
		operations[i] = porcupine.Operation{ClientId: op.Client, Input: op, Call: op.Start, Return: op.End}
		if op.Outcome == "unknown" {
			operations[i].Return = last + 1
		}
	}
	return operations
}
